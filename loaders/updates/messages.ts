import type { KafkaMessage, Message } from "kafkajs";
import { badInput, messageOf } from "../../core/errors.js";
import type { Update } from "../../graph-store/updates/update.js";
import { fromStruct, loadContract, type Struct } from "../../proto/contract.js";
import type { UpdateParser } from "./parser.js";
import { parseJson } from "./values.js";

/** The most bytes of a bad message that its dead letter repeats, so that the letter is never itself too large to send. */
const MAX_LETTER_BYTES = 500_000;

const text = new TextDecoder("utf-8", { fatal: true });
let protobuf: { deserialize(bytes: Buffer): { attributes?: Struct } } | undefined;

export function textOf(bytes: Buffer | null): string {
  try {
    return text.decode(bytes ?? undefined);
  } catch {
    throw badInput("The message is not UTF-8 text.", "Check what writes to this topic.");
  }
}

/** A bad message, with its reason and its place in the headers. */
export function letterOf(
  { key, value, offset }: Pick<KafkaMessage, "key" | "value" | "offset">,
  topic: string,
  partition: number,
  reason: unknown,
): Message {
  const headers = { reason: messageOf(reason), topic, partition: String(partition), offset };
  return { key: key?.subarray(0, 1024), value: value?.subarray(0, MAX_LETTER_BYTES) ?? null, headers };
}

function decode(bytes: Buffer | null): unknown {
  if (!bytes?.length) throw badInput("The message is empty.", "Send JSON, or the protobuf Update.");
  // An Update starts with the tag of one of its fields, and JSON with a brace, perhaps after white space or a byte order mark.
  if (bytes[0] === 0x7b || /^(\xef\xbb\xbf)?\s*[{[]/.test(bytes.toString("latin1", 0, 64)))
    return parseJson(textOf(bytes));
  protobuf ??= loadContract("update.proto")["graphkin.Update"] as unknown as NonNullable<typeof protobuf>;
  try {
    const { attributes, ...update } = protobuf.deserialize(bytes);
    return attributes ? { ...update, attributes: fromStruct(attributes) } : update;
  } catch {
    throw badInput("The message is neither JSON nor the protobuf Update.", "Check what writes to this topic.");
  }
}

export interface Decoded {
  updates: Update[];
  letters: Message[];
  filtered: number;
}

export function decodeMessages(
  parser: UpdateParser,
  topic: string,
  partition: number,
  messages: readonly KafkaMessage[],
): Decoded {
  const decoded: Decoded = { updates: [], letters: [], filtered: 0 };
  for (const { key, value, timestamp, offset } of messages) {
    try {
      const updates = parser.parse(decode(value), {
        topic,
        timestamp: Number(timestamp) > 0 ? Number(timestamp) : undefined,
      });
      if (updates.length === 0) decoded.filtered++;
      decoded.updates.push(...updates);
    } catch (error) {
      decoded.letters.push(letterOf({ key, value, offset }, topic, partition, error));
    }
  }
  return decoded;
}
