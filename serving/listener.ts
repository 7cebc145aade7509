export interface ListenOptions {
  host: string;
  /** 0 takes a free one. */
  port: number;
  tls?: { cert: Buffer; key: Buffer };
}

/** One protocol's socket. */
export interface Listener {
  port: number;
  /** Tells health checks that the server is about to stop. */
  drain(): void;
  /** Takes no more requests, and waits up to `patience` milliseconds for those in flight. */
  close(patience: number): Promise<void>;
}
