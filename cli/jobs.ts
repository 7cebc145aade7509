import type { AddCommand } from "./context.js";

export const addJobs: AddCommand = () => {};
