// Requests to the server. Paths are relative, so the page works behind any prefix.

import { encode } from "./state.js";

const REMEMBERED = 64;
const PATIENCE_MS = 60_000;
const TOKEN_KEY = `hcd token ${location.pathname}`;

const answers = new Map(); // by URL, the least recently used first

/** A `status` of 0 means that the server was not reached. */
export class Refusal extends Error {
  constructor(status, { detail, version } = {}) {
    super(typeof detail === "string" ? detail : "the server does not answer");
    this.status = status;
    this.notInTree = status === 404 && Number.isInteger(version);
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;
export const useToken = (token) => sessionStorage.setItem(TOKEN_KEY, token);

export async function ask(route, parameters = {}) {
  const headers = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN_KEY)}` } : {};
  let response, body;
  try {
    response = await fetch(`v1/${route}?${encode(parameters)}`, { headers, signal: AbortSignal.timeout(PATIENCE_MS) });
    body = await response.json();
  } catch {
    throw new Refusal(0); // also for a proxy's error page, which is not JSON
  }
  if (!response.ok) throw new Refusal(response.status, body);
  return body;
}

/** An `ask` for one version. A version never changes, so its answers are remembered. */
export function askerOf(version) {
  return (route, parameters = {}) => {
    const key = `${version} ${route}?${encode(parameters)}`;
    const answer = answers.get(key) ?? ask(route, { ...parameters, version });
    answer.catch(() => answers.delete(key));
    answers.delete(key);
    answers.set(key, answer);
    if (answers.size > REMEMBERED) answers.delete(answers.keys().next().value);
    return answer;
  };
}

/** For when the server may have another store, whose versions have the same numbers. */
export const forgetAnswers = () => answers.clear();

/** The answer, or null if the version lacks what was asked for. */
export function unlessMissing(answer) {
  return answer.catch((error) => (error.notInTree ? null : Promise.reject(error)));
}
