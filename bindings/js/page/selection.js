// Which of the user's files is the model, and which are its data. Files come as pairs of a path and a File.
//
// Nothing in a data file tells whose it is, and exporters give them all one name. So a model gets only the files that
// came with it, that came while it asked for them, or that the user assigned to it.

const isModel = ([path]) => /\.(onnx|onnxtxt)$/i.test(path);
const looksLikeData = ([path]) => /[._](data(_\d+)?|bin|weights?)$/i.test(path);
const folderOf = (path) => path.slice(0, path.lastIndexOf("/") + 1);
const baseName = (path) => path.slice(folderOf(path).length);
// A browser numbers the second file of one name, in a drop as in a download.
const unnumbered = (path) => folderOf(path) + baseName(path).replace(/ ?\(\d+\)(?=\.|$)/, "");

// Leaves out the files that have a namesake.
function unmistakable(files) {
  const counts = new Map();
  for (const [path] of files)
    for (const name of new Set([path, unnumbered(path)])) counts.set(name, (counts.get(name) ?? 0) + 1);
  return files.filter(([path]) => counts.get(path) === 1);
}

function within(folder, files) {
  return files.filter(([path]) => path.startsWith(folder)).map(([path, file]) => [path.slice(folder.length), file]);
}

// It never changes, so the page can keep its selection until the next one has proved readable.
export class Selection {
  arrived = []; // The model, and all that came with it.
  modelPath;
  data = new Map(); // What the model may read, by location.
  used = []; // The locations that it does read.
  missing; // A location that it lacks.
  spare = new Map(); // By name, the files that belong to no model.
  guessed = []; // Locations in a subfolder that were given a file by its name alone.
  mayGuess = true;

  get model() {
    return this.arrived.find(([path]) => path === this.modelPath)?.[1];
  }

  get modelPaths() {
    return this.arrived.filter(isModel).map(([path]) => path);
  }

  // A spare file that has the name of the missing one.
  get suggestion() {
    return this.missing && this.spare.get(baseName(this.missing));
  }

  with(changes) {
    return Object.assign(new Selection(), this, changes);
  }

  // Nothing if the files are neither a model nor what this one lacks.
  receiving(files) {
    const models = files.filter(isModel);
    if (models.length > 1) return this.emptied().with({ arrived: files });
    if (models.length === 1) return this.withModel(models[0][0], files);
    if (this.missing) return this.#supplied(files);
    // A file of another name may be a model too, and if it is not, the core says what it is.
    const mayBeModel = this.arrived.length === 0 && files.length === 1 && !looksLikeData(files[0]);
    return mayBeModel ? this.withModel(files[0][0], files) : undefined;
  }

  emptied() {
    return new Selection().with({ spare: this.spare });
  }

  withModel(modelPath, arrived = this.arrived) {
    const others = arrived.filter(([path]) => path !== modelPath);
    const hasNamesake = arrived.filter(([path]) => unnumbered(path) === unnumbered(modelPath)).length > 1;
    const data = new Map(hasNamesake ? [] : within(folderOf(modelPath), unmistakable(others)));
    // In a folder, each file lies where it belongs. Among several models, a namesake may be another one's.
    const mayGuess = folderOf(modelPath) === "" && !others.some(isModel);
    return this.emptied().with({ arrived, modelPath, data, mayGuess });
  }

  withData(location, file) {
    return this.with({
      data: new Map(this.data).set(location, file),
      spare: new Map([...this.spare].filter(([, other]) => other !== file)),
      guessed: this.guessed.filter((other) => other !== location),
    });
  }

  withoutData(...locations) {
    return this.with({ data: new Map([...this.data].filter(([location]) => !locations.includes(location))) });
  }

  withSpare(files) {
    return this.with({ spare: new Map([...this.spare, ...files]) });
  }

  withoutSpare(name) {
    return this.with({ spare: new Map([...this.spare].filter(([other]) => other !== name)) });
  }

  // Files that were picked one by one have lost their folders. Gives another selection to try, if there is one.
  lookingFor(location) {
    const name = baseName(location);
    const namesakes = this.guessed.filter((other) => baseName(other) === name);
    if (namesakes.length > 0) return this.withoutData(...namesakes).with({ guessed: [], mayGuess: false });
    const file = this.mayGuess && !this.used.includes(name) && this.data.get(name);
    if (!file || name === location) return undefined;
    return this.withoutData(name)
      .withData(location, file)
      .with({ guessed: [...this.guessed, location] });
  }

  // The model's files, and the spare ones that these words of a command line name.
  filesFor(words) {
    const isNamed = ([name]) => words.some((word) => [":", "="].some((sign) => `${sign}${word}`.endsWith(sign + name)));
    return Object.fromEntries([...[...this.spare].filter(isNamed), ...this.data]);
  }

  #supplied(all) {
    const files = unmistakable(all);
    const name = baseName(this.missing);
    const fitting = files.filter(([path]) => path === name || `/${path}`.endsWith(`/${this.missing}`));
    if (fitting.length !== 1) return undefined;
    const [[path, file]] = fitting;
    const folder = path === name ? "" : path.slice(0, -this.missing.length);
    const others = within(folder, files).filter(([, other]) => other !== file);
    const isGuess = this.mayGuess && path === name && name !== this.missing;
    const guessed = isGuess ? [...this.guessed, this.missing] : this.guessed;
    return this.with({ data: new Map([...others, ...this.data]).set(this.missing, file), guessed });
  }
}
