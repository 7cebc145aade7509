/**
 * Encodes replies. The library makes a dozen objects for each item of a list, which costs more than the rest of the
 * transport. Two encoded messages, joined, are one message, so plain items are written here and the rest by the library:
 *
 *     the list's tag, LENGTH;  0x0a, LENGTH, id;  0x11, score as a double;  0x1a, LENGTH, channel
 */
import type { MethodDefinition } from "@grpc/proto-loader";
import { mapStructs, toStruct } from "../../proto/contract.js";

interface Item {
  id: string;
  score: number;
  channel: string;
  attributes?: object;
}

interface MessageDescriptor {
  field: { number: number; typeName: string }[];
}

const TAG = { id: 0x0a, score: 0x11, channel: 0x1a };
const LENGTH_DELIMITED = 2;
/** An item's bytes, besides its two texts. */
const FIXED_BYTES = 13;
/** A length or a character up to this is one byte. */
const ONE_BYTE = 127;

const sizeOf = ({ id, channel }: Item): number => FIXED_BYTES + id.length + channel.length;
const isPlain = (item: Item): boolean => item.attributes === undefined && sizeOf(item) <= ONE_BYTE;

/** Returns whether the text is ASCII. */
function writeText(bytes: Buffer, at: number, tag: number, text: string): boolean {
  bytes[at] = tag;
  bytes[at + 1] = text.length;
  let bits = 0;
  for (let place = 0; place < text.length; place++) {
    const code = text.charCodeAt(place);
    bytes[at + 2 + place] = code;
    bits |= code;
  }
  return bits <= ONE_BYTE;
}

/** Nothing, unless all the items are ASCII. */
function withItems(rest: Buffer, tag: number, items: readonly Item[]): Buffer | undefined {
  const bytes = Buffer.allocUnsafe(items.reduce((total, item) => total + 2 + sizeOf(item), rest.length));
  let at = rest.copy(bytes);
  for (const item of items) {
    bytes[at++] = tag;
    bytes[at++] = sizeOf(item);
    if (!writeText(bytes, at, TAG.id, item.id)) return undefined;
    at += 2 + item.id.length;
    bytes[at++] = TAG.score;
    at = bytes.writeDoubleLE(item.score, at);
    if (!writeText(bytes, at, TAG.channel, item.channel)) return undefined;
    at += 2 + item.channel.length;
  }
  return bytes;
}

export function replyEncoder(method: MethodDefinition<object, object>): (reply: object) => Buffer {
  const encode = (reply: object): Buffer => method.responseSerialize(mapStructs(reply, toStruct));
  const list = (method.responseType.type as MessageDescriptor).field.find(({ typeName }) => typeName === "Item");
  if (!list) return encode;
  const tag = (list.number << 3) | LENGTH_DELIMITED;
  return (reply) => {
    const { items, ...rest } = reply as { items: Item[] };
    return (items.every(isPlain) && withItems(encode(rest), tag, items)) || encode(reply);
  };
}
