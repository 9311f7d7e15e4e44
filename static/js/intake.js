// How files reach the page: chosen, dropped or pasted.

import { ask, notify } from "./dialogs.js";
import { button, checkbox, h } from "./dom.js";
import { icon } from "./icons.js";
import { overview } from "./overview.js";
import { searchWith } from "./query-pictures.js";
import { addFiles, uploadOptions } from "./uploads.js";
import { count } from "./words.js";

/** @typedef {import("./uploads.js").Found} Found */

/** Browsers do not count all that the server reads as images. */
const ACCEPTED = "image/*,.heic,.heif,.avif,.jxl,.tif,.tiff,.dcm";

/** What operating systems and network drives keep among people's files. */
const SYSTEM_NAME = /^(\..*|@eaDir|#recycle|#snapshot|\$RECYCLE\.BIN|__MACOSX|Thumbs\.db|desktop\.ini)$/i;

/** Chromium lists a folder without its symbolic links, so they cannot be named or counted. */
const ABOUT_LINKS =
  "The browser may skip symbolic links in a folder without telling. To add one, drop the link itself.";

/** @param {File} file @returns {Found} */
const found = (file) => ({ file, path: file.webkitRelativePath || file.name });

/** @param {import("./dom.js").Attributes} attributes @param {(files: Found[]) => unknown} use */
function choose(attributes, use) {
  document.querySelector("input[type=file]")?.remove();
  const input = h("input", { type: "file", hidden: true, ...attributes });
  input.onchange = () => use([...(input.files ?? [])].map(found));
  document.body.appendChild(input).click();
}

export function chooseQuery() {
  choose({ accept: ACCEPTED }, ([first]) => first?.file && searchWith(first.file));
}

/** @param {Found[]} files */
function add(files) {
  const isHidden = (/** @type {Found} */ { path }) =>
    path
      .split("/")
      .slice(1)
      .some((name) => SYSTEM_NAME.test(name));
  const visible = files.filter((found) => !isHidden(found));
  const hidden = files.length - visible.length;
  // A folder of nothing but links comes as no files at all.
  const hasFolder = files.length === 0 || files.some(({ path }) => path.includes("/"));
  const note = [hidden > 0 ? `Left out ${count(hidden, "hidden or system file")}.` : "", hasFolder ? ABOUT_LINKS : ""]
    .join(" ")
    .trim();
  document.querySelector("dialog")?.close();
  if (visible.length > 0) addFiles(visible, note);
  else notify(`Found nothing to add in that folder. ${note}`, "error");
}

/** The ways to add pictures. */
export function invitation() {
  const onchange = () => (uploadOptions.labelByFolder = !uploadOptions.labelByFolder);
  return h(
    "div",
    { class: "stack invitation" },
    h(
      "div",
      { class: "row" },
      button(
        { class: "primary", onclick: () => choose({ accept: ACCEPTED, multiple: true }, add) },
        icon("picture"),
        "Choose pictures",
      ),
      button({ onclick: () => choose({ webkitdirectory: true }, add) }, icon("folder"), "Choose a folder"),
    ),
    checkbox("Label each picture with its folder’s name", { checked: uploadOptions.labelByFolder, onchange }),
  );
}

/** @param {FileSystemEntry} entry @returns {Promise<Found[]>} */
async function walk(entry) {
  const path = entry.fullPath.slice(1);
  if (entry.isFile) {
    const found = /** @type {FileSystemFileEntry} */ (entry);
    return [{ path, file: await new Promise((resolve) => found.file(resolve, () => resolve(undefined))) }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const files = [];
  for (;;) {
    /** @type {FileSystemEntry[] | undefined} A reader gives a folder's entries in portions. */
    const entries = await new Promise((resolve) => reader.readEntries(resolve, () => resolve(undefined)));
    if (!entries) return [...files.flat(2), { path }];
    if (entries.length === 0) return files.flat(2);
    files.push(await Promise.all(entries.map(walk)));
  }
}

/** @param {DataTransfer} transfer */
async function filesOf(transfer) {
  const walks = [...transfer.items].map((item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? walk(entry) : file ? [found(file)] : [];
  });
  return (await Promise.all(walks)).flat();
}

/** One picture is a query unless it was meant for the library. @param {DataTransfer} transfer @param {boolean} meantToAdd */
async function receive(transfer, meantToAdd) {
  const files = await filesOf(transfer);
  if (overview.canWrite && (meantToAdd || files.length === 0)) return add(files);
  if (files.length === 1 && files[0].file) {
    document.querySelector("dialog")?.close();
    return searchWith(files[0].file);
  }
  if (!overview.canWrite) return notify("A search takes one picture, and this key cannot add any.", "error");
  const text = "A search takes one picture. These can go into the library instead.";
  if (await ask({ title: `Add ${count(files.length, "file")}?`, text, action: "Add" })) add(files);
}

export function acceptFiles() {
  const isInviting = () => document.querySelector(".invitation") !== null;
  const searchZone = h("div", { class: "zone" }, icon("search"), "Search with this picture");
  const addZone = h("div", { class: "zone" }, icon("add"), "Add to the library");
  const zones = document.body.appendChild(h("div", { class: "zones", hidden: true }, searchZone, addZone));
  const hasFiles = (/** @type {DragEvent} */ event) => event.dataTransfer?.types.includes("Files");

  /** @param {DragEvent} event */
  function showZones(event) {
    if (!hasFiles(event)) return;
    event.preventDefault();
    [zones.hidden, searchZone.hidden, addZone.hidden] = [false, isInviting(), !overview.canWrite];
    for (const zone of [searchZone, addZone]) zone.classList.toggle("over", zone === event.target);
  }
  addEventListener("dragenter", showZones);
  addEventListener("dragover", showZones);
  addEventListener("dragleave", (event) => (zones.hidden ||= !event.relatedTarget));
  addEventListener("drop", (event) => {
    zones.hidden = true;
    if (!event.dataTransfer || !hasFiles(event)) return;
    event.preventDefault();
    receive(event.dataTransfer, isInviting() || event.target === addZone);
  });
  document.addEventListener("paste", (event) => {
    if (!event.clipboardData?.files.length) return;
    // Spreadsheets and documents put a picture of the text beside it.
    if (event.target instanceof HTMLInputElement && event.clipboardData.getData("text/plain")) return;
    event.preventDefault();
    receive(event.clipboardData, isInviting());
  });
}
