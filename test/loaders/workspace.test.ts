import { expect, onTestFinished, test, vi } from "vitest";
import { literal, sortedBy, Workspace } from "../../loaders/tables/workspace.js";

test("a sort that only just fits in the budget is streamed whole, and in order", async () => {
  vi.stubEnv("GRAPHKIN_MEMORY", "600MB");
  onTestFinished(() => vi.unstubAllEnvs());
  await Workspace.use(async (workspace) => {
    await workspace.run(`create table edges as
      select (hash(i) % 50000)::int as dst, (hash(i + 1) % 1000000)::int as src, i::double as time from range(8000000) t(i)`);
    // As in a shared load, where half of the rows come from another worker.
    const received = literal(workspace.freshFile(".parquet"));
    await workspace.run(`copy (from edges where time < 4000000) to ${received}`);
    for (const count of [4_600_000, 4_800_000, 5_000_000, 5_200_000]) {
      const found = { rows: 0, falls: 0 };
      let last = 0;
      const halves = ["edges", received].map((rows) => `from ${rows} where time < ${count / 2}`);
      const sql = sortedBy(`from (${halves.join(" union all ")})`, ["dst", "time", "src"]);
      for await (const { integers } of workspace.streamColumns(sql, 2)) {
        for (const node of integers[0]) {
          found.rows++;
          found.falls += Number(node < last);
          last = node;
        }
      }
      expect(found).toEqual({ rows: count, falls: 0 });
    }
    // It would make joins lose the order of their rows.
    expect(await workspace.rows("select current_setting('debug_force_external')")).toEqual([[false]]);
  });
});
