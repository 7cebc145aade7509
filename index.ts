export * as tf from "@tensorflow/tfjs-core";
export { type ErrorCode, GraphkinError } from "./core/errors.js";
export type { Progress } from "./core/progress.js";
export type { Attribute, AttributeKind, EdgeType, Key, NodeType, Schema } from "./core/schema.js";
export { registerExtractor } from "./features/extractors/catalogue.js";
export type { BuiltFeature, Extractor, RawValue } from "./features/extractors/extractor.js";
export { type ClassEvaluation, Classifier } from "./gnn/classify/model.js";
export { type ClassifySettings, trainClassifier } from "./gnn/classify/train.js";
export { type Block, edgesInto, type GraphLayer, sourceRows, targetRows } from "./gnn/layers/block.js";
export { CrossNetwork } from "./gnn/layers/cross.js";
export { GatLayer } from "./gnn/layers/gat.js";
export { SageLayer } from "./gnn/layers/sage.js";
export type { Evaluation } from "./gnn/lookalike/evaluation.js";
export { type AudienceOptions, LookalikeModel, type Member } from "./gnn/lookalike/model.js";
export { type LookalikeOptions, trainLookalike } from "./gnn/lookalike/trainer.js";
export type { RuntimeOptions } from "./gnn/model-graph.js";
export type { OwnLayer } from "./gnn/network.js";
export type { RecallEvaluation } from "./gnn/recall/evaluation.js";
export { RecallModel, type RecallOptions, type Recommendation } from "./gnn/recall/model.js";
export type { RecallSettings } from "./gnn/recall/options.js";
export { trainRecall } from "./gnn/recall/train.js";
export { type CheckResult, checkStore } from "./graph-store/check/check.js";
export { compactStore, copyStore, rollBack } from "./graph-store/generations/maintenance.js";
export type { Replaced, ReplaceOptions } from "./graph-store/generations/replace.js";
export { type Graph, type GraphStats, openAnyGraph, openGraph, openLiveGraph } from "./graph-store/graph.js";
export {
  type Neighbor,
  type NeighborOptions,
  neighborsOf,
  type SampleOptions,
  type Subgraph,
  sampleSubgraph,
} from "./graph-store/queries.js";
export { type CampaignOutcome, type CampaignsResult, runCampaigns } from "./jobs/campaigns.js";
export { computeFeatures, type FeaturesResult } from "./jobs/features.js";
export { type FollowOptions, type FollowRound, followJob } from "./jobs/follow.js";
export { cancelJob } from "./jobs/kubernetes/cancel.js";
export { Cluster, type ClusterOptions } from "./jobs/kubernetes/cluster.js";
export { jobLogs } from "./jobs/kubernetes/logs.js";
export { manifestsOf } from "./jobs/kubernetes/manifests.js";
export { planJob, type SubmitOptions } from "./jobs/kubernetes/plan.js";
export { readQuota } from "./jobs/kubernetes/quota.js";
export { type ClusterJob, listJobs } from "./jobs/kubernetes/status.js";
export { submitJob } from "./jobs/kubernetes/submit.js";
export { type LookalikeJob, type LookalikeResult, runLookalike } from "./jobs/lookalike.js";
export type { FeatureOptions } from "./jobs/node-features.js";
export { type Suggestion, suggestFriends } from "./jobs/pair-features.js";
export { type PredictResult, predictTable } from "./jobs/predict.js";
export { encodeTable } from "./jobs/rank-table.js";
export { type RecallJob, type RecallResult, recallTable } from "./jobs/recall.js";
export type { RunOptions, TeamOptions } from "./jobs/resuming.js";
export { type JobOptions, loadModel, type Model, saveModel } from "./jobs/tasks.js";
export { runJob, type TrainResult } from "./jobs/train.js";
export type { TrainOptions } from "./jobs/train-options.js";
export { type ExportOptions, exportGraph } from "./loaders/graph/export.js";
export type { GraphFile } from "./loaders/graph/graph-file.js";
export { type GraphologyOptions, loadGraphology, toGraphology } from "./loaders/graph/graphology.js";
export { guessGraphFile } from "./loaders/graph/init.js";
export { backUp, type LoadOptions, type LoadResult, loadGraph } from "./loaders/graph/load.js";
export type { IdList } from "./loaders/id-list.js";
export { type ApplyResult, applyUpdates } from "./loaders/updates/apply.js";
export { type IngestOptions, type IngestResult, ingest } from "./loaders/updates/ingest.js";
export type { UpdateInput } from "./loaders/updates/parser.js";
export type { RankEvaluation } from "./ranking/evaluation.js";
export { ExpertLayer } from "./ranking/layers/experts.js";
export { Mlp } from "./ranking/layers/mlp.js";
export { type Prediction, type PredictRequest, RankModel } from "./ranking/model.js";
export type { OwnRanker } from "./ranking/network.js";
export type { RankSettings } from "./ranking/options.js";
export { type RankOptions, trainRanker } from "./ranking/train.js";
export { type ClientOptions, GraphkinClient } from "./serving/client.js";
export type { ServerConfig } from "./serving/config.js";
export type { Messages } from "./serving/messages.js";
export { type RunningServer, type ServeOptions, serve } from "./serving/server.js";
export { attention, elu, gatherRows, relu, segmentReduce } from "./tensor/operators.js";
export { Dense } from "./training/dense.js";
export { Team } from "./training/distributed/team.js";
export { type ModelSummary, Registry, type Version } from "./training/registry/registry.js";
