import type { AddCommand } from "./context.js";

export const addExperiments: AddCommand = () => {};
