// node speedscope.js PACKAGE FILE prints each profile that speedscope's importer finds in the file,
// with the weight and the number of calls of each frame.
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const [folder, file] = process.argv.slice(2);
const release = path.join(folder, "dist/release");
globalThis.window = globalThis.self = globalThis;
console.log = () => {};

// Each bundle ends with the list of modules that start the page, which needs a browser.
for (const prefix of ["speedscope.", "import."]) {
  const name = fs.readdirSync(release).find((each) => each.startsWith(prefix) && each.endsWith(".js"));
  const text = fs.readFileSync(path.join(release, name), "utf8");
  vm.runInThisContext(text.replace(/\},\{\},\[[^\]]*\], null\)/, "},{},[], null)"));
}
const [id] = Object.entries(parcelRequire.modules).find(
  ([, [code]]) => code.toString().includes("exports.importProfileGroupFromText="));

const bytes = new Uint8Array(fs.readFileSync(file)).buffer;
parcelRequire(id).importProfilesFromArrayBuffer(path.basename(file), bytes).then((group) => {
  const profiles = {};
  for (const profile of group.profiles) {
    const frames = (profiles[profile.getName()] = {});
    const entry = (frame) => (frames[frame.name] ??= { self: 0, calls: 0 });
    profile.forEachFrame((frame) => (entry(frame).self += frame.getSelfWeight()));
    profile.forEachCall((node) => entry(node.frame).calls++, () => {});
  }
  process.stdout.write(JSON.stringify(profiles));
});
