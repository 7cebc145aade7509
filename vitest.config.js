import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // Many tests wait on servers, so two cores take three files. Kernels that also had threads would only spin.
    maxWorkers: 3,
    env: { GRAPHKIN_THREADS: "1" },
    setupFiles: ["test/setup.ts"],
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
