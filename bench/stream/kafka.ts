/** Learning from Kafka: a stream that drifts and is then scrambled, and workers that share a parameter store. */
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { setTimeout } from "node:timers/promises";
import { Random } from "../../core/random.js";
import { serve } from "../../platform/server.js";
import { GraphkinClient } from "../../serving/client.js";
import { RedisConnection } from "../../storage/redis/connection.js";
import { ParameterSpace } from "../../storage/redis/parameter-space.js";
import type { FollowRound } from "../../tasks/train-options.js";
import { graphkin } from "../command.js";
import { type Figures, seconds } from "../figures.js";
import { Stream } from "../live/stream.js";
import { installKafka, startKafka } from "../services/kafka.js";
import { startRedis, urlOf } from "../services/redis.js";
import { HOST, until } from "../services/server.js";
import { type Click, clickLog, messageOf } from "./click-log.js";
import { aucOf, StreamJob } from "./job.js";

const LOG = { fields: 10, largest: 10_000 };

async function withTopic(directory: string, work: (stream: Stream, kafka: object) => Promise<void>): Promise<void> {
  await installKafka();
  const broker = await startKafka(directory);
  const stream = await new Stream(broker, "samples").create();
  await work(stream, { brokers: stream.brokers, topic: stream.topic }).finally(() =>
    stream.close().then(() => broker.stop()),
  );
}

/** Each phase is 200,000 samples, sent at about 10,000 a second, with an export tried every 2 s. */
export const benchDrift = (figures: Figures, directory: string): Promise<void> =>
  withTopic(directory, async (stream, kafka) => {
    const job = await StreamJob.write(directory, { kafka });
    const [trainer, rounds]: [ReturnType<StreamJob["start"]>, FollowRound[]] = [
      job.start("--follow", "--interval", "2s"),
      [],
    ];
    createInterface(trainer.stdout as Readable).on("line", (line) => rounds.push(JSON.parse(line)));
    const phase = async (clicks: Click[]): Promise<void> => {
      for (let at = 0; at < clicks.length; at += 1000)
        await Promise.all([stream.send(clicks.slice(at, at + 1000).map(messageOf)), setTimeout(100)]);
      const seen = rounds.length;
      await until("a round with nothing new", () => rounds.length > seen + 1);
    };
    await phase([...clickLog(200_000, LOG)]);
    const server = await serve({ store: `${job.directory}/store`, models: job.models, port: 0, grpcPort: 0 });
    const client = new GraphkinClient({ servers: [`${HOST}:${server.grpcPort}`] });
    const served = async (world: number): Promise<number> => {
      const [clicks, scores]: [Click[], number[]] = [[...clickLog(10_000, { ...LOG, world, seed: 99 })], []];
      for (let at = 0; at < clicks.length; at += 1000)
        scores.push(
          ...(await client.predict({ model: "ctr", rows: clicks.slice(at, at + 1000).map(messageOf) })).scores,
        );
      return aucOf(scores, clicks);
    };
    const first = await served(0);
    figures.add("drift: served AUC before it", first);
    figures.add("drift: that model's AUC in the changed world", await served(1));
    await phase([...clickLog(200_000, { ...LOG, world: 1, seed: 1 })]);
    const followed = await served(1);
    figures.add("drift: served AUC 200,000 samples later", followed, ">=", first - 0.05);
    const [before, random] = [rounds.length, new Random("scramble")];
    await phase(
      [...clickLog(200_000, { ...LOG, world: 1, seed: 2 })].map((click) => ({
        ...click,
        label: Number(random.uniform() < 0.2),
      })),
    );
    const count = (outcome: string): number => rounds.slice(before).filter((round) => round.outcome === outcome).length;
    figures.add("scrambled labels: exports refused", count("rejected"), ">", 0);
    figures.add("scrambled labels: exports promoted", count("promoted"), "<=", 0);
    figures.add("scrambled labels: served AUC after them", await served(1), ">=", followed);
    trainer.kill("SIGTERM");
    client.close();
    await Promise.all([once(trainer, "exit"), server.close()]);
  });

export const benchWorkers = (figures: Figures, directory: string): Promise<void> =>
  withTopic(directory, async (stream, kafka) => {
    const [rows, future] = [300_000, [...clickLog(50_000, { ...LOG, seed: 99 })]];
    await stream.send([...clickLog(rows, LOG)].map(messageOf));
    const [alone, shared] = [
      await StreamJob.write(directory, { kafka }),
      await StreamJob.write(directory, { kafka: { ...kafka, group: "workers" } }),
    ];
    figures.add(
      "one worker, from Kafka, in its own memory: samples a second",
      rows / (await graphkin(...alone.args)).seconds,
    );
    const redis = await startRedis(directory);
    const connection = await RedisConnection.connect(urlOf(redis));
    const pushed = async (): Promise<number> =>
      Number(await new ParameterSpace(connection, "ctr").tables.get("meta", "clock").then(([clock = 0]) => clock));
    const time = await seconds(async () => {
      const workers = [0, 1].map(() => shared.start("--params", urlOf(redis)));
      await until("a third of the samples", async () => (await pushed()) > rows / 3, 300);
      workers[0].kill("SIGKILL");
      workers[0] = shared.start("--params", urlOf(redis));
      for (const [code] of await Promise.all(workers.map((worker) => once(worker, "exit"))))
        if (code !== 0) throw new Error("A worker failed.");
    });
    const [one, two] = [aucOf(await alone.scores(future), future), aucOf(await shared.scores(future), future)];
    figures.add("two workers on Redis, one killed and restarted: samples a second", rows / time);
    figures.add("one worker: AUC on later samples", one);
    figures.add("two workers: AUC on later samples", two, ">=", one - 0.005);
    figures.add("two workers: samples pushed, less those sent", (await pushed()) - rows, ">=", 0);
    connection.close();
    await redis.stop();
  });
