export const $ = (selector, within = document) => within.querySelector(selector);

export const copyOf = (template) => $(template).content.firstElementChild.cloneNode(true);

// An element such as el("a.tile", { href }, "text", child). Children that are null or false are left out, and
// users' text only ever becomes text nodes.
export function el(tagAndClasses, properties = {}, ...children) {
  const [tag, ...classes] = tagAndClasses.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

// The response, or an error with the server's own words. The address leaves out any user name and password.
export async function ask(path, options) {
  const response = await fetch(new URL(path, location.origin + location.pathname), options).catch((error) => {
    if (error.name === "TimeoutError") throw new Error("resight did not answer in time. It may be overloaded, so try again later.");
    throw new Error("resight cannot be reached. Is it still running?");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  throw new Error(problem.detail.replace(/^request: /, ""));
}

export function say(element, text) {
  element.textContent = text ?? "";
  element.hidden = !text;
}
