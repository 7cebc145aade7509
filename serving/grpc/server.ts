import { once } from "node:events";
import { promisify } from "node:util";
import * as grpc from "@grpc/grpc-js";
import { loadSync, type ServiceDefinition } from "@grpc/proto-loader";
import { HealthImplementation, protoPath } from "grpc-health-check";
import { badInput, type GraphkinError, messageOf } from "../../core/errors.js";
import { fromStruct, loadContract, mapStructs } from "../../proto/contract.js";
import { Connections } from "../connections.js";
import { type Dispatcher, type Envelope, requestId } from "../dispatcher.js";
import type { Listener, ListenOptions } from "../listener.js";
import { CALLS, type CallName, LIMITS } from "../requests.js";
import { reflectionOf } from "./reflection.js";
import { replyEncoder } from "./replies.js";
import { GRPC_STATUS, SERVICE } from "./status.js";

type AnyCall = grpc.ServerUnaryCall<object, object> & grpc.ServerWritableStream<object, object>;

function plainRequest(request: object): object {
  if (request instanceof Error)
    throw badInput(
      `The message cannot be read: ${messageOf(request)}.`,
      "Generate the client from proto/graphkin.proto.",
    );
  return mapStructs(request, fromStruct);
}

function envelopeOf(call: AnyCall): Envelope {
  const [id] = call.metadata.get("x-request-id");
  const [authorization] = call.metadata.get("authorization");
  return {
    id: requestId(id),
    authorization: authorization?.toString(),
    isCancelled: () => call.cancelled || Number(call.getDeadline()) < Date.now(),
    signal() {
      const controller = new AbortController();
      call.once("cancelled", () => controller.abort());
      if (call.cancelled) controller.abort();
      return controller.signal;
    },
    async send(part) {
      if (!call.write(part) && !call.cancelled) await Promise.race([once(call, "drain"), once(call, "cancelled")]);
    },
  };
}

export async function listenGrpc(dispatcher: Dispatcher, { host, port, tls }: ListenOptions): Promise<Listener> {
  const contract = loadContract("graphkin.proto");
  const server = new grpc.Server({ "grpc.max_receive_message_length": LIMITS.bodyBytes, "grpc.enable_channelz": 0 });
  const connections = new Connections();
  const implement =
    (name: CallName) =>
    (call: AnyCall, reply?: grpc.sendUnaryData<object>): void => {
      // The library says this of every call, once its stream has closed.
      call.once("cancelled", connections.begin());
      const envelope = envelopeOf(call);
      const trailer = new grpc.Metadata();
      trailer.set("x-request-id", envelope.id);
      const answer = async (): Promise<object | undefined> =>
        dispatcher.dispatch(name, plainRequest(call.request), envelope);
      answer().then(
        (result) => (reply ? reply(null, result, trailer) : call.end(trailer)),
        (error: GraphkinError) => {
          const status = { code: GRPC_STATUS[error.code], details: messageOf(error, "api"), metadata: trailer };
          if (reply) reply(status);
          else call.emit("error", status);
        },
      );
    };
  // Left to the library, a message that cannot be read would be called the server's own fault.
  const methods = Object.entries(contract[SERVICE] as ServiceDefinition).map(([name, method]) => {
    const requestDeserialize = (bytes: Buffer): unknown => {
      try {
        return method.requestDeserialize(bytes);
      } catch (error) {
        return error;
      }
    };
    return [name, { ...method, requestDeserialize, responseSerialize: replyEncoder(method) }];
  });
  server.addService(Object.fromEntries(methods), Object.fromEntries(CALLS.map((name) => [name, implement(name)])));
  const health = new HealthImplementation();
  health.addToServer(server);
  reflectionOf(contract, loadSync(protoPath)).addToServer(server);
  const credentials = tls
    ? grpc.ServerCredentials.createSsl(null, [{ cert_chain: tls.cert, private_key: tls.key }])
    : grpc.ServerCredentials.createInsecure();
  const setReady = (isReady: boolean): void => {
    for (const service of ["", SERVICE]) health.setStatus(service, isReady ? "SERVING" : "NOT_SERVING");
  };
  setReady(true);
  const address = `${host.includes(":") ? `[${host}]` : host}:${port}`;
  const bound = await promisify(server.bindAsync).call(server, address, credentials);
  connections.watch(bound);
  return {
    port: bound,
    drain: () => setReady(false),
    close: (patience) => connections.close(new Promise((resolve) => server.tryShutdown(resolve)), patience),
  };
}
