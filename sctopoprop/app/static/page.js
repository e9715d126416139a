// The entry point in a browser tab.

import { mountApp } from "./app.js";

/** @type {Transport} */
async function postRequest(request) {
  const response = await fetch("api", { method: "POST", body: request });
  if (!response.ok) throw new Error(await response.text());
  return response.arrayBuffer();
}

const store = mountApp(document.body, postRequest);
store.subscribe(["overview"], () => {
  document.title = `${store.overview.title} – sctopoprop`;
  store.root.focus();
});
