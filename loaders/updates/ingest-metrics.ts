import { Counter, Gauge, Registry } from "prom-client";

export interface IngestMetrics {
  registry: Registry;
  updates: Counter<"outcome">;
  rewinds: Counter;
  lost: Counter<"topic" | "partition">;
  lag: Gauge<"topic" | "partition">;
  rate: Gauge;
  buffered: Gauge;
}

export function ingestMetrics(registry = new Registry()): IngestMetrics {
  const named = <Label extends string = never>(name: string, help: string, ...labelNames: Label[]) => ({
    name: `graphkin_ingest_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  return {
    registry,
    updates: new Counter(named("updates_total", "Updates: applied, stale, erased, filtered or dead.", "outcome")),
    rewinds: new Counter(
      named("rewinds_total", "Times that a failure sent ingest back to the offsets known to have survived."),
    ),
    lost: new Counter(named("lost_total", "Offsets that Kafka deleted before they were read.", "topic", "partition")),
    lag: new Gauge(named("lag", "Messages that are not yet in the store.", "topic", "partition")),
    rate: new Gauge(named("rate", "Updates written in the last second.")),
    buffered: new Gauge(named("buffered", "Messages that have been read and wait to be written.")),
  };
}
