// The API reference, drawn from the server's OpenAPI document.

import { command } from "./commands.js";
import { fill, h, part } from "./dom.js";

/**
 * @typedef {{$ref?: string, type?: string | string[], description?: string, items?: Schema, oneOf?: Schema[],
 *   enum?: string[], properties?: Record<string, Schema>, additionalProperties?: Schema | boolean, required?: string[],
 *   minimum?: number, maximum?: number, default?: unknown, format?: string}} Schema
 * @typedef {Record<string, {schema?: Schema, example?: unknown}>} Content
 * @typedef {{$ref?: string, description?: string, content?: Content}} Answer
 * @typedef {{name: string, required?: boolean, description?: string, schema: Schema}} Field
 * @typedef {{operationId: string, summary: string, description?: string, tags: string[], "x-key"?: string,
 *   parameters?: (Field & {in: string, example?: string})[], requestBody?: {content: Content}, responses: Record<string, Answer>}} Operation
 * @typedef {{info: {description: string, version: string}, paths: Record<string, Record<string, Operation>>,
 *   components: {schemas: Record<string, Schema>, responses: Record<string, Answer>}}} Contract
 * @typedef {Operation & {method: string, path: string}} Route
 */

const ABOUT_EXAMPLES =
  "The examples take the key from `$KEY`; a server without one ignores it. A `search_id` comes in the answer to every query.";
const FIRST_TAGS = ["Search", "Images", "Labels"];

/** Paragraphs, with `code` between backticks. */
function prose(markdown = "") {
  const spans = (/** @type {string} */ text) =>
    text.split("`").map((span, index) => (index % 2 ? h("code", {}, span) : span));
  return markdown
    .split("\n\n")
    .filter(Boolean)
    .map((text) => h("p", {}, spans(text)));
}

/** The schemas that a value may have, apart from null. @param {Schema} schema */
const choices = (schema) => schema.oneOf?.filter(({ type }) => type !== "null") ?? [schema];

/** @param {Schema} schema @returns {(string | Node)[]} */
function typeOf(schema) {
  const { $ref, items, additionalProperties: values } = schema;
  const name = $ref?.split("/").at(-1);
  if (name) return [h("a", { href: `#shape-${name}` }, name)];
  if (schema.oneOf) return choices(schema).flatMap((choice, index) => [index ? " or " : "", ...typeOf(choice)]);
  if (schema.enum) return schema.enum.flatMap((value, index) => [index ? ", " : "", h("code", {}, value)]);
  if (items) return ["list of ", ...typeOf(items)];
  if (typeof values === "object" && Object.keys(values).length) return ["map to ", ...typeOf(values)];
  return [
    schema.format === "binary"
      ? "bytes"
      : [schema.type ?? "any"]
          .flat()
          .filter((type) => type !== "null")
          .join(" or "),
  ];
}

/** @param {Field[]} fields */
function fieldList(fields) {
  const rows = fields.map(({ name, required, description, schema }) => {
    const isNullable = [schema.type].flat().includes("null");
    const notes = [
      required && (isNullable ? "may be null" : "required"),
      schema.maximum !== undefined && `${schema.minimum ?? 0} to ${schema.maximum}`,
      schema.default !== undefined && `default ${JSON.stringify(schema.default)}`,
    ];
    const type = h(
      "p",
      { class: "muted" },
      typeOf(schema),
      notes.map((note) => note && ` · ${note}`),
    );
    return h(
      "div",
      {},
      h("dt", {}, name),
      h("dd", {}, type, prose(description ?? schema.description ?? choices(schema)[0].description)),
    );
  });
  return h("dl", { class: "fields" }, rows);
}

/** @param {Content} content */
function bodies(content = {}) {
  return Object.entries(content).map(([media, { schema }]) =>
    h("p", { class: "muted" }, schema && typeOf(schema), " as ", h("code", {}, media)),
  );
}

/** @param {Record<string, Answer>} answers */
function answerList(answers) {
  const own = Object.entries(answers).filter(([, answer]) => !answer.$ref);
  return h(
    "dl",
    { class: "fields" },
    own.map(([status, { description, content }]) =>
      h("div", {}, h("dt", {}, status), h("dd", {}, prose(description), bodies(content))),
    ),
  );
}

/** @param {Schema} schema */
function propertyList({ properties = {}, required = [] }) {
  return fieldList(
    Object.entries(properties).map(([name, schema]) => ({ name, schema, required: required.includes(name) })),
  );
}

/** @param {Route} route */
const signature = ({ method, path }) => [
  h("span", { class: `method ${method}` }, method.toUpperCase()),
  h("span", { class: "path" }, path),
];

/** @param {Route} route @param {Contract} contract */
function routeSection(route, contract) {
  const { operationId, summary, description, parameters, requestBody, responses, "x-key": key } = route;
  const bodyName = Object.values(requestBody?.content ?? {})[0]
    ?.schema?.$ref?.split("/")
    .at(-1);
  const body = contract.components.schemas[bodyName ?? ""];
  return h(
    "article",
    { id: operationId },
    h(
      "div",
      { class: "row apart" },
      h("h3", {}, signature(route)),
      h("span", { class: "muted" }, key ? `${key} key` : "no key"),
    ),
    prose(`${summary}. ${description ?? ""}`),
    h("pre", {}, command(route)),
    parameters && [h("h4", {}, "Parameters"), fieldList(parameters)],
    requestBody && [h("h4", {}, "Body"), ...bodies(requestBody.content), body?.properties && propertyList(body)],
    h("h4", {}, "Answers"),
    answerList(responses),
  );
}

/** @param {[string, Schema]} entry */
function shapeSection([name, schema]) {
  return h(
    "article",
    { id: `shape-${name}` },
    h("h3", {}, name),
    prose(schema.description),
    schema.properties ? propertyList(schema) : h("p", { class: "muted" }, typeOf(schema)),
  );
}

/** @param {Contract} contract */
function draw(contract) {
  const { info, paths, components } = contract;
  const routes = Object.entries(paths)
    // These repeat the routes at the root, as the introduction says.
    .filter(([path]) => !path.startsWith("/collections/{collection}/"))
    .flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, operation]) => ({ ...operation, method, path })),
    );
  // A chapter opens with the short POSTs that it is about, such as /query and /upload.
  const rank = (/** @type {Route} */ route) => (route.method === "post" ? route.path.length : 100);
  routes.sort((a, b) => rank(a) - rank(b));
  const chapters = [...new Set([...FIRST_TAGS, ...routes.map(({ tags }) => tags[0])])].map((tag) => ({
    tag,
    own: routes.filter(({ tags }) => tags[0] === tag),
  }));
  const contents = h(
    "nav",
    { "aria-label": "Contents" },
    chapters.flatMap(({ tag, own }) => [
      h("strong", {}, tag),
      ...own.map((route) => h("a", { href: `#${route.operationId}` }, signature(route))),
    ]),
    h("strong", {}, "All routes"),
    h("a", { href: "#errors" }, "Errors"),
    h("a", { href: "#shapes" }, "Shapes"),
  );
  fill(
    part("main"),
    h(
      "div",
      { class: "stack tight intro" },
      h("h1", {}, "API reference ", h("span", { class: "muted" }, info.version)),
      prose(info.description),
      prose(ABOUT_EXAMPLES),
    ),
    contents,
    h(
      "div",
      { class: "stack chapters" },
      chapters.flatMap(({ tag, own }) => [h("h2", {}, tag), ...own.map((route) => routeSection(route, contract))]),
      h("h2", { id: "errors" }, "Errors"),
      h("article", {}, answerList(components.responses)),
      h("h2", { id: "shapes" }, "Shapes"),
      Object.entries(components.schemas).map(shapeSection),
    ),
  );
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

try {
  draw(await (await fetch("/openapi.json")).json());
} catch (error) {
  fill(part("main"), h("p", { role: "alert" }, `The reference could not be loaded (${error}). Reload to try again.`));
}
