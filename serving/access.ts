import { createHash, timingSafeEqual } from "node:crypto";
import { badInput, GraphkinError } from "../core/errors.js";

export interface Tokens {
  read?: string;
  admin?: string;
}

export type Role = keyof Tokens;

const MIN_TOKEN_LENGTH = 16;
const REMEDY =
  "Set GRAPHKIN_READ_TOKEN and GRAPHKIN_ADMIN_TOKEN to two different secrets, such as `openssl rand -hex 24` makes.";

export const isLoopback = (host: string): boolean => /^(localhost|127(\.\d{1,3}){3}|::1)$/.test(host);

const digestOf = (token: string): Buffer => createHash("sha256").update(token).digest();

/** Who may call. With no tokens, anyone may, and so the server may only listen on loopback. */
export class Access {
  private readonly digests?: Record<Role, Buffer>;

  constructor(host: string, { read, admin }: Tokens) {
    if (!read && !admin) {
      if (!isLoopback(host)) throw badInput(`Anyone who can reach ${host} could read and change the graph.`, REMEDY);
      return;
    }
    if (!read || !admin || read === admin || Math.min(read.length, admin.length) < MIN_TOKEN_LENGTH)
      throw badInput(
        `The server needs both tokens, apart, and of at least ${MIN_TOKEN_LENGTH} characters each.`,
        REMEDY,
      );
    this.digests = { read: digestOf(read), admin: digestOf(admin) };
  }

  /** `authorization` is the header. The admin token also reads. Returns what the caller may do. */
  check(authorization: string | undefined, needs: Role): Role {
    if (!this.digests) return "admin";
    const token = /^Bearer +(.+)$/i.exec(authorization ?? "")?.[1];
    const [isRead, isAdmin] = [this.digests.read, this.digests.admin].map((digest) =>
      timingSafeEqual(digest, digestOf(token ?? "")),
    );
    if (!isRead && !isAdmin)
      throw new GraphkinError(
        "unauthenticated",
        token ? "The token is not valid." : "The request has no token.",
        "Send `authorization: Bearer TOKEN`.",
      );
    if (needs === "admin" && !isAdmin)
      throw new GraphkinError(
        "forbidden",
        "This call changes things, and the token may only read.",
        "Use the admin token.",
      );
    return isAdmin ? "admin" : "read";
  }
}
