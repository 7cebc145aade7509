/** How a call of the management API is declared. Its route, its checks, its OpenAPI and the console's types all follow from this. */
import type { Readable } from "node:stream";
import type { z } from "zod";
import type { Envelope, Procedure } from "../dispatcher.js";

interface Declared<Shape extends z.ZodType> extends Omit<Procedure, "handle"> {
  summary: string;
  request: Shape;
}

export interface JsonCall<Shape extends z.ZodType = z.ZodType, Reply = object> extends Declared<Shape> {
  kind: "json";
  handle(request: z.output<Shape>, call: Envelope): Promise<Reply>;
}

/** Its request is the query string, so every value arrives as text. */
export interface UploadCall<Shape extends z.ZodType = z.ZodType, Reply = object> extends Declared<Shape> {
  kind: "upload";
  needs: "admin";
  maxBytes: number;
  /** `body` throws if it passes `maxBytes`, or is cut short. */
  handle(request: z.output<Shape>, body: AsyncIterable<Buffer>, call: Envelope): Promise<Reply>;
}

export interface Download {
  /** The name to save it under. */
  name: string;
  body: Readable | string;
}

export interface DownloadCall<Shape extends z.ZodType = z.ZodType> extends Declared<Shape> {
  kind: "download";
  handle(request: z.output<Shape>, call: Envelope): Promise<Download>;
}

export type ApiCall = JsonCall | UploadCall | DownloadCall;

export const jsonCall = <Shape extends z.ZodType, Reply extends object>(
  call: Omit<JsonCall<Shape, Reply>, "kind">,
): JsonCall<Shape, Reply> => ({ ...call, kind: "json" });

export const uploadCall = <Shape extends z.ZodType, Reply extends object>(
  call: Omit<UploadCall<Shape, Reply>, "kind" | "needs">,
): UploadCall<Shape, Reply> => ({ ...call, kind: "upload", needs: "admin" });

export const downloadCall = <Shape extends z.ZodType>(
  call: Omit<DownloadCall<Shape>, "kind">,
): DownloadCall<Shape> => ({ ...call, kind: "download" });
