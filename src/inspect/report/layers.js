// The chart of `check --layers`: each tensor's relative error, in the order of the graph, on a logarithmic axis.
const LEAST_ERROR = 1e-8;
const PLOT = { left: 44, right: 12, top: 12, bottom: 26, height: 240 };
const MOST_JUMPS = 10;

const formatError = (error) => (error === 0 ? "0" : error.toExponential(1));

function describeLayer({ name, op, error, cosine, lost }) {
  const overflow = lost ? `, ${counted(lost, "element")} finite in one model only` : "";
  return `${name} (${op}): relative error ${formatError(error)}, cosine ${cosine.toFixed(6)}${overflow}`;
}

function drawLayers(layers, goToTensor) {
  const width = byId("layers-chart").clientWidth;
  const exponentOf = (error) => Math.log10(Math.max(error, LEAST_ERROR));
  const [lowest, floor] = [exponentOf(0), PLOT.height - PLOT.bottom];
  const highest = Math.ceil(layers.reduce((most, { error }) => Math.max(most, exponentOf(error)), lowest + 2));
  const step = (width - PLOT.left - PLOT.right) / layers.length;
  const xOf = (index) => PLOT.left + (index + 0.5) * step;
  const yOf = (error) => floor - ((exponentOf(error) - lowest) / (highest - lowest)) * (floor - PLOT.top);

  byId("layers-chart").replaceChildren();
  const svg = addShape(byId("layers-chart"), "svg", { width, height: PLOT.height, role: "img" });
  svg.ariaLabel = "The relative error of each tensor";
  for (let exponent = lowest; exponent <= highest; exponent += Math.ceil((highest - lowest) / 9)) {
    const y = yOf(10 ** exponent);
    addShape(svg, "path", { class: "grid", d: `M${PLOT.left} ${y}H${width - PLOT.right}` });
    addShape(svg, "text", { x: PLOT.left - 6, y: y + 4, "text-anchor": "end" }, exponent ? `1e${exponent}` : "1");
  }
  const caption = { x: (width + PLOT.left) / 2, y: PLOT.height - 6, "text-anchor": "middle" };
  addShape(svg, "text", caption, `${counted(layers.length, "tensor")}, from the inputs to the outputs`);
  const points = layers.map(({ error }, index) => `${xOf(index).toFixed(1)} ${yOf(error).toFixed(1)}`);
  addShape(svg, "path", { class: "errors", d: `M${points.join("L")}` });
  layers.forEach(({ error, jumps, lost }, index) => {
    const className = lost ? "lost" : jumps ? "jump" : "";
    if (className || step > 5)
      addShape(svg, "circle", { class: className, cx: xOf(index), cy: yOf(error), r: className ? 4.5 : 2.2 });
  });

  const cursor = addShape(svg, "path", { class: "cursor" });
  const indexAt = ({ clientX }) => {
    return clamp(Math.floor((clientX - svg.getBoundingClientRect().left - PLOT.left) / step), 0, layers.length - 1);
  };
  svg.addEventListener("pointermove", (event) => {
    cursor.setAttribute("d", `M${xOf(indexAt(event))} ${PLOT.top}V${floor}`);
    byId("layers-reading").textContent = describeLayer(layers[indexAt(event)]);
  });
  svg.addEventListener("click", (event) => goToTensor(layers[indexAt(event)].name));
}

function showLayers({ tensors, firstJump, unpaired }, goToTensor) {
  unhide("layers");
  const layers = tensors.map(([name, op, error, cosine, largest, lost, jumps]) => {
    return { name, op, error, cosine, largest, lost, jumps };
  });
  const first = layers[firstJump];
  const finding = first ? `The error first jumps at ${first.name} (${first.op}).` : "The error jumps nowhere.";
  const rest = unpaired ? ` The second model has no counterpart for ${counted(unpaired, "tensor")}.` : "";
  byId("layers-summary").textContent = (layers.length ? finding : "No tensors could be compared.") + rest;
  if (!layers.length) return;
  byId("layers-reading").textContent = "Point at the chart for a tensor's figures, and click to find it in the graph.";
  drawLayers(layers, goToTensor);
  addEventListener("resize", () => drawLayers(layers, goToTensor));

  const jumps = layers.filter(({ jumps, lost }) => jumps || lost).slice(0, MOST_JUMPS);
  if (!jumps.length) return;
  const head = add(byId("jumps"), "tr");
  for (const title of ["Jumps at", "Relative error", "Cosine", "Largest error"]) add(head, "th", "", title);
  for (const { name, op, error, cosine, largest, lost } of jumps) {
    const line = add(byId("jumps"), "tr");
    addButton(add(line, "td"), "link name", () => goToTensor(name), name).after(` ${op}`);
    for (const text of [formatError(error), cosine.toFixed(6)]) add(line, "td", "", text);
    add(line, "td", lost ? "grew" : "", lost ? `${lost} not finite` : formatError(largest));
  }
}
