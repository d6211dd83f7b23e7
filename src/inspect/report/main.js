// Fills the page from its data, which is about a run, a comparison of two models, or one model.
const TITLES = { run: ["Original", "Simplified"], comparison: ["A", "B"], model: ["Model"] };

function showReport(data) {
  const titles = TITLES[data.kind];
  const models = data.drawings.every(Boolean) ? data.drawings.map(decodeModel) : [];
  let explorer;
  const goTo = (thing) => {
    if (!thing) return;
    explorer.select(thing);
    byId("graph").scrollIntoView();
  };
  // A culprit is described as in "Conv node 'stem'".
  const goToNode = (words) => goTo(models[0]?.nodes.find((node) => words.includes(`'${nameOf(node)}'`)));
  const goToTensor = (name) => goTo(models[0]?.values.find((value) => value.name === name));

  showFacts(data, titles);
  if (data.kind !== "model") showVerdict(data.check, goToNode);
  // After a cut, the figures start from what is left of the original.
  showTables(data, data.isCut ? ["Cut", titles[1]] : titles);
  if (data.diff) showChanges(data.diff.sections);
  if (data.check?.layers) showLayers(data.check.layers, goToTensor);
  if (!models.length) return;
  if (data.diff) linkModels(models, data.diff);
  const files = [data.input, data.output].map((path) => path.split(/[/\\]/).at(-1));
  explorer = new Explorer(models, { titles, files, examples: data.examples });
}

showReport(JSON.parse(byId("data").textContent));
