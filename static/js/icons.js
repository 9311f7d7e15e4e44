// Line icons on a 24-unit square.

const PATHS = {
  yes: "M5 12.5l4.5 4.5L19 7.5",
  no: "M6.5 6.5l11 11m0-11l-11 11",
  info: "M12 3a9 9 0 100 18 9 9 0 000-18zm0 8.5v5m0-8.7v.1",
  search: "M10.5 4a6.5 6.5 0 100 13 6.5 6.5 0 000-13zM20 20l-4.8-4.8",
  picture: "M6 4h12a2 2 0 012 2v12a2 2 0 01-2 2H6a2 2 0 01-2-2V6a2 2 0 012-2zM4 17l5-5 4 4 2.5-2.5L20 18M15 8.5v.1",
  folder: "M3 7a2 2 0 012-2h4l2 2.5h8a2 2 0 012 2V17a2 2 0 01-2 2H5a2 2 0 01-2-2z",
  add: "M12 5v14M5 12h14",
  previous: "M14.5 6l-6 6 6 6",
  next: "M9.5 6l6 6-6 6",
  undo: "M8.5 5L4 9.5 8.5 14M4 9.5h10.5a5 5 0 010 10H11",
  label: "M4 4h7.5l8.5 8.5-7.5 7.5L4 11.5zm4.3 4.3v.1",
  refine: "M11 5l1.9 6.1L19 13l-6.1 1.9L11 21l-1.9-6.1L3 13l6.1-1.9zm8-2v4m-2-2h4",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  download: "M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 20h14",
  filter: "M4 6h16M7 12h10m-7 6h4",
  copies: "M9 9h11v11H9zM15 5.5V4H4v11h1.5",
  enlarge: "M14 4h6v6m0-6l-6.5 6.5M10 20H4v-6m0 6l6.5-6.5",
  warning: "M12 4L2.5 20h19zm0 6.5V14m0 3v.1",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) => shape("0 0 24 24", PATHS[name]);

/** @param {string} viewBox @param {string} path */
export function shape(viewBox, path) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("viewBox", viewBox);
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(svg.namespaceURI, "path")).setAttribute("d", path);
  return svg;
}
