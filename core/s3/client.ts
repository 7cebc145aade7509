/** The calls that Graphkin makes of S3, on `s3://` URLs. AWS's client finds the credentials, the region and the endpoint. */
import { createReadStream, createWriteStream } from "node:fs";
import { stat } from "node:fs/promises";
import type { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { paginateListObjectsV2, S3, S3ServiceException } from "@aws-sdk/client-s3";
import { Upload } from "@aws-sdk/lib-storage";
import { badInput, GraphkinError, messageOf, systemCode } from "../errors.js";
import { splitS3 } from "../paths.js";
import { retry } from "../waiting.js";

export interface S3Object {
  url: string;
  size: number;
  mtimeMs: number;
  /** It changes whenever the content does. */
  tag: string;
}

/** S3 takes at most 10,000 parts. */
const [LEAST_PART_BYTES, MOST_PARTS] = [8 << 20, 9000];

const statusOf = (error: unknown): number | undefined =>
  error instanceof S3ServiceException ? error.$metadata.httpStatusCode : undefined;

const isMissing = (error: unknown): boolean => statusOf(error) === 404 && (error as Error).name !== "NoSuchBucket";

function failureAt(url: string, error: unknown): unknown {
  const { name } = error as Error;
  const status = statusOf(error);
  const access = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, and the bucket's policy.";
  if (error instanceof GraphkinError || systemCode(error) === "ENOSPC") return error;
  if (name === "NoSuchBucket") return badInput(`There is no bucket ${splitS3(url).bucket}.`, "Check its name.");
  if (status === 404) return badInput(`There is no file ${url}.`, "Check the path.");
  if (name === "CredentialsProviderError") return badInput(`There are no credentials for ${url}.`, access);
  if (status === 401 || status === 403) return badInput(`S3 refuses access to ${url}.`, access);
  return new GraphkinError(
    "unavailable",
    `S3 failed at ${url}: ${(messageOf(error) || (systemCode(error) ?? name)).replace(/\.$/, "")}.`,
    "Check AWS_REGION, and for a server other than Amazon's, AWS_ENDPOINT_URL. Then try again.",
  );
}

function placeOf(url: string): { Bucket: string; Key: string } {
  const { bucket, key } = splitS3(url);
  return { Bucket: bucket, Key: key };
}

export class S3Client {
  private readonly s3: S3;
  private clockAhead = 0;

  constructor() {
    const { AWS_ENDPOINT_URL, AWS_ENDPOINT_URL_S3, AWS_REGION, AWS_DEFAULT_REGION, AWS_PROFILE } = process.env;
    this.s3 = new S3({
      // Other servers seldom have a host name for each bucket.
      forcePathStyle: Boolean(AWS_ENDPOINT_URL_S3 ?? AWS_ENDPOINT_URL),
      region: AWS_REGION ?? AWS_DEFAULT_REGION ?? (AWS_PROFILE ? undefined : "us-east-1"),
      followRegionRedirects: true,
      maxAttempts: 5,
      requestHandler: { connectionTimeout: 10_000, socketTimeout: 60_000 },
    });
    this.s3.middlewareStack.add(
      (next) => async (call) => {
        const result = await next(call);
        const { date } = (result.response as { headers: Record<string, string> }).headers;
        if (date) this.clockAhead = Date.parse(date) - Date.now();
        return result;
      },
      { step: "deserialize", priority: "low" },
    );
  }

  /** The server's time, to a second, as of its latest reply. */
  now(): number {
    return Date.now() + this.clockAhead;
  }

  /** The objects whose URLs start with `prefix`; with `isFlat`, only those that have no slash after it. */
  list(prefix: string, isFlat = false): Promise<S3Object[]> {
    const { Bucket, Key: Prefix } = placeOf(prefix);
    const root = `s3://${Bucket}/`;
    return this.at(prefix, async () => {
      const found: S3Object[] = [];
      const query = { Bucket, Prefix, Delimiter: isFlat ? "/" : undefined };
      for await (const { Contents = [] } of paginateListObjectsV2({ client: this.s3 }, query))
        for (const { Key = "/", Size = 0, LastModified, ETag = "" } of Contents)
          if (!Key.endsWith("/")) found.push({ url: root + Key, size: Size, mtimeMs: Number(LastModified), tag: ETag });
      return found;
    });
  }

  head(url: string): Promise<S3Object | undefined> {
    return this.unlessMissing(url, async () => {
      const { ContentLength = 0, LastModified, ETag = "" } = await this.s3.headObject(placeOf(url));
      return { url, size: ContentLength, mtimeMs: Number(LastModified), tag: ETag };
    });
  }

  read(url: string): Promise<{ bytes: Buffer; tag: string } | undefined> {
    return this.unlessMissing(url, async () => {
      const { Body, ETag = "" } = await this.s3.getObject(placeOf(url));
      return { bytes: await buffer(Body as Readable), tag: ETag };
    });
  }

  /** Writes an object if it still has the tag `expected`, or with none, if it does not exist. Says whether it did. */
  swap(url: string, expected: string | undefined, bytes: Buffer): Promise<boolean> {
    const condition = expected === undefined ? { IfNoneMatch: "*" } : { IfMatch: expected };
    return this.at(url, () =>
      this.s3.putObject({ ...placeOf(url), Body: bytes, ...condition }).then(
        () => true,
        (error: unknown) => ([409, 412].includes(statusOf(error) ?? 0) ? false : Promise.reject(error)),
      ),
    );
  }

  /** Copies an object to a file, and returns its tag. */
  download(url: string, file: string): Promise<string> {
    const once = async (): Promise<string> => {
      const { Body, ETag = "" } = await this.s3.getObject(placeOf(url));
      await pipeline(Body as Readable, createWriteStream(file));
      return ETag;
    };
    // The client repeats a request that fails, but not a reply that breaks off.
    return this.at(url, () =>
      retry(once, { when: (error, attempt) => systemCode(error) === "ECONNRESET" && attempt < 4 }),
    );
  }

  /** The object appears whole or not at all. */
  async upload(file: string, url: string): Promise<void> {
    const partSize = Math.max(LEAST_PART_BYTES, Math.ceil((await stat(file)).size / MOST_PARTS));
    const params = { ...placeOf(url), Body: createReadStream(file) };
    await this.at(url, () => new Upload({ client: this.s3, params, partSize }).done());
  }

  /** Throws what an upload would, and leaves any object there as it is. */
  async checkWritable(url: string): Promise<void> {
    const { UploadId } = await this.at(url, () => this.s3.createMultipartUpload(placeOf(url)));
    // A policy may allow uploads and not this. One with no parts holds nothing.
    await this.s3.abortMultipartUpload({ ...placeOf(url), UploadId }).catch(() => {});
  }

  async remove(url: string): Promise<void> {
    await this.at(url, () => this.s3.deleteObject(placeOf(url)));
  }

  private at<T>(url: string, work: () => Promise<T>): Promise<T> {
    return work().catch((error: unknown) => Promise.reject(failureAt(url, error)));
  }

  private unlessMissing<T>(url: string, work: () => Promise<T>): Promise<T | undefined> {
    return this.at(url, () => work().catch((error: unknown) => (isMissing(error) ? undefined : Promise.reject(error))));
  }
}
