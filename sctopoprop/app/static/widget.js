// The entry point in a notebook. anywidget loads only this module, so it links the others from their sources.

/**
 * Return the URL of a module whose imports are URLs too.
 * @param {string} name
 * @param {Record<string, string>} sources
 * @param {Map<string, string>} urls of the modules that are linked already
 * @returns {string}
 */
function linkModule(name, sources, urls) {
  let url = urls.get(name);
  if (!url) {
    const source = sources[name].replace(
      / from "\.\/(.+)";/g,
      (_, path) => ` from "${linkModule(path, sources, urls)}";`,
    );
    url = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
    urls.set(name, url);
  }
  return url;
}

/** @param {{model: WidgetModel, el: HTMLElement}} context */
async function render({ model, el }) {
  /** @type {Map<string, (reply: ArrayBuffer) => void>} */
  const resolvers = new Map();
  model.on("msg:custom", ({ id }, [view]) => {
    resolvers.get(id)?.(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
    resolvers.delete(id);
  });

  /** @type {Transport} */
  function sendRequest(request) {
    const id = crypto.getRandomValues(new Uint32Array(2)).join(); // every view receives every reply
    model.send({ id, request });
    return new Promise((resolve) => resolvers.set(id, resolve));
  }

  /** @type {typeof import("./app.js")} */
  const { mountApp } = await import(linkModule("app.js", model.get("sources"), new Map()));
  const store = mountApp(el, sendRequest);
  store.root.classList.add("in-notebook");
  store.root.style.height = `${model.get("height")}px`;
  store.root.dataset.lmSuppressShortcuts = "true"; // JupyterLab would take the keys for its own commands
  return () => store.close();
}

export default { render };
