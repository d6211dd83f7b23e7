// Holds a result's files. In the page they would fill the browser's storage until it chose to collect garbage,
// whereas ending this worker frees them at once.

// Without a type, a browser may add ".txt" to the name.
const urlOf = (blob) => URL.createObjectURL(blob.slice(0, blob.size, blob.type || "application/octet-stream"));

onmessage = ({ data: port }) => {
  port.onmessage = ({ data: { files, report, html } }) => {
    const downloads = files.map(([name, blob]) => ({ name, url: urlOf(blob) }));
    postMessage({ result: { downloads, report, html, reportUrl: urlOf(new Blob([html], { type: "text/html" })) } });
  };
};
