"""PyG's side of the speed benchmark. It prints the same figures as graphkin-side.ts.

Without --settings, it times a few batches under each documented setting and prints the name of the fastest.
"""
import argparse
import json
import re
import statistics
import time
import warnings
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import torch_geometric.typing
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import GATConv, SAGEConv
from torch_geometric.utils import trim_to_layer

warnings.filterwarnings("ignore")
parser = argparse.ArgumentParser()
for option in ("directory", "model", "device", "threads", "epochs", "settings"):
    parser.add_argument(f"--{option}")
for flag in ("extras", "blocks"):
    parser.add_argument(f"--{flag}", action="store_true")
args = parser.parse_args()
torch.manual_seed(0)
folder = Path(args.directory)
spec = json.loads((folder / "settings.json").read_text())
device = torch.device("cpu" if args.device == "cpu" else "cuda")
assert device.type == "cuda" or torch_geometric.typing.WITH_PYG_LIB, "pyg-lib is missing, and PyG would sample slowly"


def integers(name):
    return torch.from_numpy(np.fromfile(folder / f"{name}.i32", dtype=np.int32)).long()


offsets, labels, train, test = map(integers, ("offsets", "labels", "train", "test"))
count = len(labels)
x = torch.from_numpy(np.fromfile(folder / "features.f32", dtype=np.float32)).view(count, -1)


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        hidden, heads = spec["hidden"], spec["heads"]

        def layer(inputs):
            if args.model == "sage":
                return SAGEConv(inputs, hidden)
            return GATConv(inputs, hidden // heads, heads, add_self_loops=False, residual=True)

        self.layers = torch.nn.ModuleList([layer(x.shape[1]), layer(hidden)])
        self.activation = F.relu if args.model == "sage" else F.elu
        self.head = torch.nn.Linear(hidden, spec["classes"])

    def forward(self, batch):
        if args.blocks:
            h = batch.x
            for layer, (edges, targets) in zip(self.layers, batch.blocks):
                h = self.activation(layer((h, h[:targets]), edges))
            return self.head(h)
        h, edges = batch.x, edges_of(batch)
        for at, layer in enumerate(self.layers):
            h, edges, _ = trim_to_layer(at, batch.num_sampled_nodes, batch.num_sampled_edges, h, edges)
            h = self.activation(apply(layer, h, edges))
        return self.head(h[: batch.batch_size])


def edges_of(batch):
    return batch.adj_t if "adj_t" in batch else batch.edge_index


def apply(layer, h, edges):
    # A trimmed sparse matrix has a row for each node that is still needed, and the layer then computes only those.
    return layer(h if torch.is_tensor(edges) else (h, h[: edges.size(0)]), edges)


class Blocks(torch.utils.data.Dataset):
    """What an expert would write: pyg-lib's sample, cut into a bipartite block for each layer."""

    def __init__(self, layout):
        self.layout, self.neighbors = layout, integers("neighbors")

    def __getitems__(self, seeds):
        from pyg_lib.sampler import neighbor_sample
        from torch_sparse import SparseTensor

        seeds = torch.tensor(seeds)
        sample = neighbor_sample(offsets, self.neighbors, seeds, spec["fanout"], csc=True, return_edge_id=False)
        sources, targets, nodes, _, nodes_by_hop, edges_by_hop = sample
        blocks = []
        for hops in range(len(edges_by_hop), 0, -1):
            used, size = sum(edges_by_hop[:hops]), (sum(nodes_by_hop[:hops]), sum(nodes_by_hop[: hops + 1]))
            if self.layout == "sparse matrix":
                edges = SparseTensor(row=targets[:used], col=sources[:used], sparse_sizes=size, is_sorted=True, trust_data=True)
            else:
                edges = torch.stack([sources[:used], targets[:used]])
            blocks.append((edges, size[0]))
        return argparse.Namespace(x=x.index_select(0, nodes), y=labels[seeds], blocks=blocks, batch_size=len(seeds))


class BlocksOnDevice:
    """The same blocks, from a graph that is kept and sampled on the GPU. Each neighbour is drawn from a stratum of its list."""

    def __init__(self):
        self.offsets, self.neighbors, self.x, self.y = (each.to(device) for each in (offsets, integers("neighbors"), x, labels))
        self.places = torch.empty(count, dtype=torch.long, device=device)

    def hop(self, nodes, fanout):
        starts = self.offsets[nodes]
        degrees = self.offsets[nodes + 1] - starts
        taken = degrees.clamp(max=fanout)
        targets, strata = (torch.arange(fanout, device=device) < taken[:, None]).nonzero(as_tuple=True)
        low, high = ((strata + step) * degrees[targets] // taken[targets] for step in (0, 1))
        drawn = self.neighbors[starts[targets] + low + torch.randint_like(low, 2**40) % (high - low)]
        self.places[drawn] = -1
        self.places[nodes] = 0
        nodes = torch.cat([nodes, drawn[self.places[drawn] < 0].unique()])
        self.places[nodes] = torch.arange(len(nodes), device=device)
        return nodes, torch.stack([self.places[drawn], targets])

    def __getitems__(self, seeds):
        seeds = torch.tensor(seeds, device=device)
        nodes, blocks = seeds, []
        for fanout in spec["fanout"]:
            targets = len(nodes)
            nodes, edges = self.hop(nodes, fanout)
            blocks.insert(0, (edges, targets))
        return argparse.Namespace(x=self.x[nodes], y=self.y[seeds], blocks=blocks, batch_size=len(seeds))


def graph_as(layout):
    if device.type == "cuda":
        return BlocksOnDevice()
    if args.blocks:
        return Blocks(layout)
    data = Data(x=x, y=labels, num_nodes=count)
    if layout == "sparse matrix":
        from torch_sparse import SparseTensor

        data.adj_t = SparseTensor(rowptr=offsets, col=integers("neighbors"), sparse_sizes=(count, count), is_sorted=True, trust_data=True)
    else:
        data.edge_index = torch.stack([integers("neighbors"), torch.repeat_interleave(offsets.diff())])
    return data


def loader_for(data, nodes, workers=0, fanout=spec["fanout"], size=spec["batch"], shuffle=False):
    if args.blocks:
        order = torch.utils.data.SubsetRandomSampler(nodes.tolist()) if shuffle else nodes.tolist()
        return torch.utils.data.DataLoader(
            data, size, sampler=order, collate_fn=lambda batch: batch, num_workers=workers, persistent_workers=workers > 0
        )
    return NeighborLoader(
        data, fanout, input_nodes=nodes, batch_size=size, shuffle=shuffle, is_sorted=True,
        num_workers=workers, persistent_workers=workers > 0, filter_per_worker=True if workers else None,
    )


def timed(work):
    start = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def trainer(data, nodes, workers):
    torch.set_num_threads(int(args.threads))
    network = Network().to(device)
    optimizer = torch.optim.Adam(network.parameters(), lr=spec["rate"], fused=True)
    loader = loader_for(data, nodes, workers, shuffle=True)

    def epoch():
        for batch in loader:
            optimizer.zero_grad()
            F.cross_entropy(network(batch), batch.y[: batch.batch_size]).backward()
            optimizer.step()

    return network, epoch


def fastest_settings():
    if device.type == "cuda":
        return "edge index, loader workers: 0"
    times = {}
    for layout in ("edge index", "sparse matrix"):
        data = graph_as(layout)
        for workers in sorted({0, 1, int(args.threads) // 2}):
            _, epoch = trainer(data, train[: 12 * spec["batch"]], workers)
            times[f"{layout}, loader workers: {workers}"] = min(timed(epoch) for _ in range(2))
    return min(times, key=times.get)


@torch.no_grad()
def score_all(network, data):
    h = data.x
    for layer, fanout in zip(network.layers, reversed(spec["fanout"])):
        edges_only = Data(**{key: data[key] for key in ("adj_t", "edge_index") if key in data}, num_nodes=count)
        parts = []
        for batch in loader_for(edges_only, None, fanout=[fanout], size=4096):
            sources, edges = h[batch.n_id], edges_of(batch)
            if not torch.is_tensor(edges):
                edges = edges[: batch.batch_size]
            parts.append(network.activation(layer((sources, sources[: batch.batch_size]), edges)))
        h = torch.cat(parts)
    return network.head(h)


def sample_epoch(neighbors):
    from pyg_lib.sampler import neighbor_sample

    for seeds in train.split(spec["batch"]):
        neighbor_sample(offsets, neighbors, seeds, spec["fanout"], csc=True, return_edge_id=False)


def measure():
    layout, workers = args.settings.split(", loader workers: ")
    data = graph_as(layout)
    network, epoch = trainer(data, train, int(workers))
    epochs, sizes = [], []
    for _ in range(int(args.epochs)):
        epochs.append(timed(epoch))
        # A loader worker's own memory is not counted, in PyG's favour.
        sizes.append(int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024)
    with torch.no_grad():
        predicted = torch.cat([network(batch).argmax(1).cpu() for batch in loader_for(data, test)])
    accuracy = (predicted == labels[test]).float().mean().item()
    measured = dict(firstEpoch=epochs[0], epoch=statistics.median(epochs[1:]), privateMiB=max(sizes), accuracy=accuracy, settings=args.settings)
    if args.extras:
        neighbors = integers("neighbors")
        measured["scoring"] = statistics.median(timed(lambda: score_all(network, data)) for _ in range(5))
        measured["sampling"] = statistics.median(timed(lambda: sample_epoch(neighbors)) for _ in range(15))
    return measured


print(json.dumps(measure() if args.settings else fastest_settings()))
