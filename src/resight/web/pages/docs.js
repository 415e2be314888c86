// The API's documentation, which is built from the service's own OpenAPI schema.
import { $, ask, el, say } from "./common.js";

let schemas = {};

const resolved = (schema) => (schema?.$ref ? schemas[schema.$ref.split("/").at(-1)] : schema);
const isFile = (schema) => Boolean(schema.format === "binary" || schema.contentMediaType || (schema.items && isFile(schema.items)));

// A description's words, with those in backticks as code.
const prose = (text = "") => text.split("`").map((part, k) => (k % 2 ? el("code", {}, part) : part));

function typeOf(schema) {
  if (isFile(schema)) return schema.items ? "files" : "file";
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" or ");
  return schema.enum?.join(" | ") ?? (schema.items ? "list" : (schema.type ?? "object"));
}

// A row for each field, and below a list of objects for each of theirs.
function rows(schema, isForm, prefix = "") {
  return Object.entries(schema.properties ?? {}).flatMap(([name, field]) => {
    const optional = isForm && !schema.required?.includes(name) ? ", optional" : "";
    const row = el("tr", {}, el("td", {}, el("code", {}, prefix + name)), el("td.muted", {}, typeOf(field) + optional), el("td", {}, ...prose(field.description)));
    return [row, ...(field.items?.$ref ? rows(resolved(field.items), isForm, `${name}[].`) : [])];
  });
}

function curl(path, form, answerType, needsKey) {
  const words = ["curl"];
  if (needsKey) words.push('-H "X-API-Key: $RESIGHT_API_KEY"');
  for (const name of form?.required ?? []) {
    const field = form.properties[name];
    words.push(`-F ${name}=${isFile(field) ? `@${name}.jpg` : field.examples[0]}`);
  }
  if (answerType.startsWith("image/")) words.push(`-o answer.${answerType.split("/")[1]}`);
  return [...words, new URL(`.${path}`, location.origin + location.pathname)].join(" ");
}

function section(path, method, { description, requestBody, responses, security }) {
  const form = resolved(requestBody?.content["multipart/form-data"].schema);
  const [answerType, { schema }] = Object.entries(responses[200].content)[0];
  const answer = resolved(schema);
  return el(
    "section.card.route",
    {},
    el("h2", {}, `${method.toUpperCase()} ${path}`),
    el("p", {}, ...prose(description)),
    el("pre", { title: "Click to select it" }, curl(path, form, answerType, security)),
    ...(form ? [el("h3", {}, "It takes"), el("table", {}, ...rows(form, true))] : []),
    ...(answer?.properties ? [el("h3", {}, "It returns"), el("table", {}, ...rows(answer, false))] : []),
  );
}

try {
  const { paths, components } = await (await ask("openapi.json")).json();
  schemas = components.schemas;
  $("#key").hidden = !components.securitySchemes;
  for (const [path, methods] of Object.entries(paths)) {
    if (path !== "/") $("main").append(...Object.entries(methods).map(([method, route]) => section(path, method, route)));
  }
} catch (error) {
  say($("#error"), error.message);
}
