/**
 * A run that workers share on Redis. A mark is written after its batch's push, so a worker that dies repeats a batch at
 * most, and skips none. Beside the parameters of `training/sparse/redis-store.ts`:
 *
 *     PREFIX:params:{NAME}:meta         also `format`, `samples`, `job` (a hash of its settings), and as JSON `plan` and `exports`
 *     PREFIX:params:{NAME}:marks        a hash
 *     PREFIX:params:{NAME}:scored       a list of the latest batches' scores; see `gate.ts`
 *     PREFIX:params:{NAME}:lease:WHAT   the worker that has a file, or as `desk` the export, until it expires
 */

import { option } from "../../../core/controls.js";
import { badInput, checkFormat, GraphkinError } from "../../../core/errors.js";
import type { Lease, Leases } from "../../../storage/contract.js";
import { withLease } from "../../../storage/leases.js";
import { type Client, RedisConnection } from "../../../storage/redis/connection.js";
import { RedisLeases } from "../../../storage/redis/leases.js";
import { digest, type Fingerprint } from "../../../training/checkpoint.js";
import type { SparseStore } from "../../../training/sparse/contract.js";
import { paramsKey, RedisStore } from "../../../training/sparse/redis-store.js";
import type { Marks } from "./feed.js";
import { MOST_EVALUATED, rowsIn, type Scored } from "./gate.js";
import { type ExportLock, type Journal, newExports, parsePlan, planText, type RunPlan } from "./journal.js";
import { newStatistics } from "./statistics.js";

const FORMAT = 1;
/** The export's lease outlasts the longest time that an export keeps the thread from renewing it. */
const LEASES = { file: 5000, export: 30_000 };
const BEGIN = `if redis.call('HEXISTS', KEYS[1], 'plan') == 0 then redis.call('HSET', KEYS[1], unpack(ARGV)) end return 1`;

export class SharedJournal implements Journal {
  readonly isShared = true;
  /** Each worker's own. */
  readonly statistics = newStatistics();
  private recorded = 0;

  private constructor(
    private readonly connection: RedisConnection,
    private readonly name: string,
    private readonly job: string,
    /** The job's own module. It is not kept on Redis, where anyone who can write could have workers run theirs. */
    private readonly code: string | undefined,
  ) {}

  static async open(address: string, name: string, fingerprint: Fingerprint, code?: string): Promise<SharedJournal> {
    return new SharedJournal(await RedisConnection.connect(address), name, digest(fingerprint), code);
  }

  async planned(): Promise<RunPlan | undefined> {
    const { name, connection } = this;
    const [format, job, text] = await this.run((client) => client.hmget(this.key("meta"), "format", "job", "plan"));
    if (text === null) return undefined;
    checkFormat(`The parameters of ${name}`, Number(format), FORMAT);
    if (job !== this.job)
      throw badInput(
        `${connection.address.name} has the parameters of a run of ${name} with other settings.`,
        "Give the job another name, or the address another ?prefix=.",
      );
    const plan = parsePlan(text);
    return { ...plan, inputs: { ...plan.inputs, code: this.code } };
  }

  async begin(offered: RunPlan): Promise<{ plan: RunPlan; store: SparseStore }> {
    if (Object.keys(offered.inputs.towers).length > 0)
      throw badInput(
        "Workers cannot share a recall model's embeddings as features.",
        `Drop those features, or ${option("params")}.`,
      );
    const text = planText({ ...offered, inputs: { ...offered.inputs, code: undefined } });
    const fields = {
      format: FORMAT,
      job: this.job,
      id: offered.stream.id,
      clock: 0,
      plan: text,
      exports: JSON.stringify(newExports()),
    };
    await this.run((client) => client.eval(BEGIN, 1, this.key("meta"), ...Object.entries(fields).flat()));
    const plan = (await this.planned()) as RunPlan;
    return { plan, store: new RedisStore(this.connection, this.name, plan.stream.id, plan.stream.sparse) };
  }

  async marks(): Promise<Marks> {
    const marks = await this.run((client) => client.hgetall(this.key("marks")));
    return Object.fromEntries(Object.entries(marks).map(([name, mark]) => [name, Number(mark)]));
  }

  claim(name: string): Promise<Lease | undefined> {
    return this.leases(LEASES.file).tryAcquire(name);
  }

  async record(marks: Marks, scored?: Scored): Promise<void> {
    const work: Promise<unknown>[] =
      Object.keys(marks).length > 0 ? [this.run((client) => client.hset(this.key("marks"), marks))] : [];
    if (scored) {
      const more = this.statistics.samples - this.recorded;
      this.recorded += more;
      work.push(this.run((client) => client.hincrby(this.key("meta"), "samples", more)));
      const most = Math.min(4096, Math.ceil(MOST_EVALUATED / rowsIn([scored])));
      work.push(this.run((client) => client.rpush(this.key("scored"), Buffer.from(scored.buffer))));
      work.push(this.run((client) => client.ltrim(this.key("scored"), -most, -1)));
    }
    await Promise.all(work);
  }

  withExportLock<T>(work: (lock: ExportLock) => Promise<T>): Promise<T> {
    return withLease(this.leases(LEASES.export), "desk", async (lease) => {
      const [text, samples] = await this.run((client) => client.hmget(this.key("meta"), "exports", "samples"));
      const exports = JSON.parse(text ?? "");
      const batches = await this.run((client) => client.lrangeBuffer(this.key("scored"), 0, -1));
      const save = async (dropped: number): Promise<void> => {
        if (lease.isLost)
          throw new GraphkinError("unavailable", "Another worker has taken over the export.", "It goes on there.");
        await this.run((client) => client.hset(this.key("meta"), "exports", JSON.stringify(exports)));
        await this.run((client) => client.ltrim(this.key("scored"), dropped, -1));
      };
      return work({
        exports,
        samples: Number(samples),
        scored: batches.map((bytes) => new Float32Array(new Uint8Array(bytes).buffer)),
        save,
      });
    });
  }

  checkpoint(): Promise<void> {
    return this.connection.confirm();
  }

  async close(): Promise<void> {
    this.connection.close();
  }

  private leases(time: number): Leases {
    return new RedisLeases(this.connection, this.key("lease"), { time, retakes: true });
  }

  private run<T>(work: (client: Client) => Promise<T>): Promise<T> {
    return this.connection.run(work);
  }

  private key(...parts: string[]): string {
    return paramsKey(this.connection, this.name, ...parts);
  }
}
