/**
 * Sends gRPC calls over plain HTTP/2, and does not decode the replies. A grpc-js client takes longer over a call than
 * the server does, so with it the sender would be what is measured.
 */
import { type ClientHttp2Session, connect, type IncomingHttpHeaders } from "node:http2";
import type * as grpc from "@grpc/grpc-js";
import { service as health } from "grpc-health-check";
import { GraphkinError } from "../../core/errors.js";
import { loadContract, mapStructs, toStruct } from "../../proto/contract.js";
import { GRPC_STATUS, SERVICE } from "../../serving/grpc/status.js";

const METHODS: grpc.ServiceDefinition = {
  ...(loadContract("graphkin.proto")[SERVICE] as grpc.ServiceDefinition),
  Check: health.Check,
};

export class Sender {
  private readonly session: ClientHttp2Session;

  constructor(address: string) {
    this.session = connect(`http://${address}`).on("error", () => {});
    this.session.once("connect", () => this.session.setLocalWindowSize(8 * 2 ** 20));
  }

  /** `method` is one of the contract's, or the health service's `Check`. */
  call(method: string, request: object): Promise<void> {
    const { path, requestSerialize } = METHODS[method];
    const message = requestSerialize(mapStructs(request, toStruct));
    const frame = Buffer.allocUnsafe(5 + message.length);
    frame[0] = 0;
    message.copy(frame, frame.writeUInt32BE(message.length, 1));
    return new Promise((resolve, reject) => {
      const settle = ({ "grpc-status": status, "grpc-message": text }: IncomingHttpHeaders): void => {
        if (status === "0") resolve();
        else if (status !== undefined)
          reject(new GraphkinError(Number(status) === GRPC_STATUS.overloaded ? "overloaded" : "failed", `${text}`, ""));
      };
      this.session
        .request({ ":method": "POST", ":path": path, "content-type": "application/grpc", te: "trailers" })
        .on("response", settle)
        .on("trailers", settle)
        .on("error", reject)
        .resume()
        .end(frame);
    });
  }

  close(): void {
    this.session.destroy();
  }
}
