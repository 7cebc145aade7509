/** A path that a user gives names a place on a disk, or one in S3, as `s3://BUCKET/KEY`. */
import { isAbsolute, join, posix, relative, resolve } from "node:path";

const SCHEME = /^s3a?:\/\//i;

export const isS3 = (path: string): boolean => SCHEME.test(path);

export function splitS3(url: string): { bucket: string; key: string } {
  const [bucket, ...folders] = url.replace(SCHEME, "").split("/");
  return { bucket, key: folders.join("/") };
}

/** `path` as seen from the folder `base`. */
export function pathWithin(base: string, path: string): string {
  if (isAbsolute(path) || isS3(path)) return path;
  if (!isS3(base)) return join(base, path);
  const { bucket, key } = splitS3(base);
  return `s3://${bucket}${posix.join("/", key, path)}`;
}

export const absolutePath = (path: string): string => (isS3(path) ? path : resolve(path));

/** What `pathWithin` turns back into `path`. */
export function pathFrom(base: string, path: string): string {
  return isS3(base) || isS3(path) ? absolutePath(path) : relative(base, path);
}
