// Who goes on record: the user who has signed in, or else a name that is asked for once.

import { failed, field, fill, h } from "./dom.js";
import { ask } from "./http.js";
import { sheet } from "./sheet.js";

const NAME = "sensorlake.name";

/** @param {Session} session */
export const knownName = (session) => session.user ?? localStorage.getItem(NAME);

/** The name to sign with. It is null if the question is put away. @param {Session} session */
export async function signer(session) {
  return knownName(session) ?? (await askName());
}

/** @returns {Promise<string | null>} */
export function askName() {
  const input = h("input", {
    required: true,
    pattern: ".*\\S.*",
    autofocus: true,
    value: localStorage.getItem(NAME) ?? "",
  });
  const form = h(
    "form",
    {},
    h("p", { class: "note" }, "What you record here is signed with it. This browser remembers it."),
    field("Your name", input),
    h("button", { class: "primary" }, "Continue"),
  );
  const { close, signal } = sheet("Who are you?", form);
  form.onsubmit = (event) => {
    event.preventDefault();
    localStorage.setItem(NAME, input.value.trim());
    dispatchEvent(new Event("named"));
    close();
  };
  return new Promise((resolve) => signal.addEventListener("abort", () => resolve(localStorage.getItem(NAME))));
}

/** @param {() => unknown} entered */
export function signIn(entered) {
  const [token, trouble] = [
    h("input", { type: "password", required: true, autocomplete: "current-password" }),
    h("div"),
  ];
  const note = h("p", { class: "note" }, "Whoever looks after this lake can give you a token.");
  const go = h("button", { class: "primary" }, "Sign in");
  const form = h("form", { class: "card alone" }, h("h1", {}, "Sign in"), note, field("Token", token), trouble, go);
  form.onsubmit = (event) => {
    event.preventDefault();
    ask("api/v1/session", { body: { token: token.value.trim() } }).then(entered, (error) =>
      fill(trouble, failed(error)),
    );
  };
  setTimeout(() => token.focus());
  return form;
}
