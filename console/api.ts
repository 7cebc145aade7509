/** The console's only way to the server: the public API, typed by its own declarations. */
import type { ErrorBody, ErrorCode } from "../core/errors.js";
import type { ApiName, ApiReply, ApiRequest } from "../platform/api/areas.js";
import type { Messages } from "../serving/messages.js";
import { type Query, withQuery } from "./route.js";

export type Name = ApiName<"json"> | Exclude<keyof Messages, "audience">;
export type RequestOf<N> = N extends keyof Messages ? Messages[N][0] : N extends ApiName ? ApiRequest<N> : never;
export type ReplyOf<N> = N extends keyof Messages ? Messages[N][1] : N extends ApiName ? ApiReply<N> : never;

export class ApiError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
  ) {
    super(message);
  }
}

const TOKEN = "graphkin-token";

export const hasToken = (): boolean => sessionStorage.getItem(TOKEN) !== null;

/** The token lasts as long as the tab. */
export function setToken(token: string | undefined): void {
  if (token === undefined) sessionStorage.removeItem(TOKEN);
  else sessionStorage.setItem(TOKEN, token);
}

const credentials = (): Record<string, string> =>
  hasToken() ? { authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {};

const unreachable = (): ApiError =>
  new ApiError("unavailable", "The server does not answer. Check that it is running, and try again.");

/** What the server said, naming the console's own fields. */
export const errorText = (error: ErrorBody): string => error.console_message ?? error.message;

/** A proxy's own refusal has no such body. */
function refusal(status: number, body?: { error?: ErrorBody } | null): ApiError {
  if (body?.error) return new ApiError(body.error.code, errorText(body.error));
  return new ApiError("failed", `The request failed, with status ${status}.`);
}

async function post(name: string, request: unknown): Promise<Response> {
  const response = await fetch(`v1/${name}`, {
    method: "POST",
    headers: { "content-type": "application/json", ...credentials() },
    body: JSON.stringify(request),
  }).catch(() => Promise.reject(unreachable()));
  if (!response.ok) throw refusal(response.status, await response.json().catch(() => undefined));
  return response;
}

export async function call<N extends Name>(name: N, request: RequestOf<N>): Promise<ReplyOf<N>> {
  return (await post(name, request)).json();
}

/** `onProgress` hears the share that has been sent, which `fetch` cannot tell. */
export function upload<N extends ApiName<"upload">>(
  name: N,
  request: RequestOf<N>,
  file: Blob,
  onProgress?: (share: number) => void,
): Promise<ReplyOf<N>> {
  return new Promise((resolve, reject) => {
    const sender = new XMLHttpRequest();
    sender.open("POST", withQuery(`v1/${name}`, request as Query));
    for (const [key, value] of Object.entries({ "content-type": "application/octet-stream", ...credentials() }))
      sender.setRequestHeader(key, value);
    sender.responseType = "json";
    sender.upload.onprogress = ({ loaded, total }) => onProgress?.(loaded / total);
    sender.onerror = () => reject(unreachable());
    sender.onload = () =>
      sender.status === 200 ? resolve(sender.response) : reject(refusal(sender.status, sender.response));
    sender.send(file);
  });
}

/** Has the browser save the reply, under the name that the server gives it. */
export async function download<N extends ApiName<"download">>(name: N, request: RequestOf<N>): Promise<void> {
  const response = await post(name, request);
  const link = document.createElement("a");
  link.download = decodeURIComponent(response.headers.get("content-disposition")?.split("''")[1] ?? "");
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
