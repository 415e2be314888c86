export const $ = (selector, within = document) => within.querySelector(selector);

export const copyOf = (template) => $(template).content.firstElementChild.cloneNode(true);

// The response, or an error with the server's own words. The address leaves out any user name and password.
export async function ask(path, options) {
  const response = await fetch(new URL(path, location.origin + location.pathname), options).catch(() => {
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
