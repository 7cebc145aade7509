/** How to reach a Kafka cluster, as options and as the keys of a `kafka:` section. It loads no client. */
import { resolve } from "node:path";
import { z } from "zod";
import { camelCase, snakeCase } from "../../core/config-file.js";
import { fileKey, serverOption } from "../../core/controls.js";
import { SASL_MECHANISMS } from "./sasl-mechanisms.js";

export interface KafkaOptions {
  /** As `host:port`. */
  brokers: readonly string[];
  tls?: boolean;
  /** The paths of PEM files: an authority to trust, and a certificate to show with its key. Each implies `tls`. */
  tlsCa?: string;
  tlsClientCert?: string;
  tlsClientKey?: string;
  sasl?: (typeof SASL_MECHANISMS)[number];
  /** By default, from GRAPHKIN_KAFKA_USER and GRAPHKIN_KAFKA_PASSWORD. For OAuth, the client's id and secret. */
  username?: string;
  password?: string;
  /** For `oauthbearer`: a token endpoint, or else a file that something else keeps a fresh token in. */
  oauthUrl?: string;
  oauthTokenFile?: string;
  oauthScope?: string;
  /** SASL extensions, such as `logicalCluster=lkc-1,identityPoolId=pool-2`. */
  oauthExtensions?: string;
  /** The URL of a registry that speaks Confluent's API. */
  schemaRegistry?: string;
  /** Whether messages should name these settings as keys of a file. */
  isFromFile?: boolean;
}

/** A setting's name, for a message. */
export const settingOf = ({ isFromFile }: KafkaOptions, name: string): string =>
  isFromFile ? fileKey(`kafka.${snakeCase(name)}`) : serverOption(name);

const text = z.string().min(1).optional();

export const connectionKeys = {
  brokers: z.preprocess(
    (value) => (typeof value === "string" ? value.split(",") : value),
    z.array(z.string().trim()).min(1).max(100),
  ),
  tls: z.boolean().optional(),
  tls_ca: text,
  tls_client_cert: text,
  tls_client_key: text,
  sasl: z.enum(SASL_MECHANISMS).optional(),
  oauth_url: text,
  oauth_token_file: text,
  oauth_scope: text,
  oauth_extensions: text,
  schema_registry: text,
};

export type ConnectionKeys = z.output<z.ZodObject<typeof connectionKeys>>;

/** The keys, with their paths taken from the folder `base`. */
export function withPathsFrom<Keys extends ConnectionKeys>(base: string, keys: Keys): Keys {
  const resolved = { ...keys };
  for (const key of ["tls_ca", "tls_client_cert", "tls_client_key", "oauth_token_file"] as const)
    resolved[key] &&= resolve(base, resolved[key]);
  return resolved;
}

export function optionsOf(keys: ConnectionKeys): KafkaOptions {
  const named = Object.keys(connectionKeys).map((key) => [camelCase(key), keys[key as keyof ConnectionKeys]]);
  return { ...Object.fromEntries(named), isFromFile: true };
}
