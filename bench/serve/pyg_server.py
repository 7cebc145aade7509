"""Score and Recall from PyG, on a graph in memory, with the layers, widths and fan-outs of the models `fans` and `videos`.

The weights are untrained, which costs the same. It takes the folders of the contract and of the tables, the numbers of
users and of features, and a port. Ids are used as indexes, and so need no dictionary. It keeps the graph and the index
in its working directory, for the next start.
"""
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import faiss
import grpc
import numpy as np
import torch
import torch.nn.functional as F
from pyg_lib.sampler import neighbor_sample
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import scatter, softmax

contract, tables = sys.argv[1:3]
users, features, port = map(int, sys.argv[3:])
sys.path.append(contract)
messages, services = grpc.protos_and_services("graphkin.proto")
WIDTH, POSITION = 64, 64


def adjacency(name, both_ways):
    if not os.path.exists(f"{name}.pt"):
        torch.save(read_adjacency(name, both_ways), f"{name}.pt")
    return torch.load(f"{name}.pt")


def read_adjacency(name, both_ways):
    pairs = np.loadtxt(f"{tables}/{name}.csv", dtype=np.int64, delimiter=",", skiprows=1)
    rows, columns = torch.from_numpy(np.concatenate([pairs, pairs[:, ::-1]]) if both_ways else pairs).T
    offsets = F.pad(torch.bincount(rows, minlength=users).cumsum(0), (1, 0))
    return offsets, columns[rows.argsort()].contiguous()


friends, watches = adjacency("friends", True), adjacency("watches", False)
# Items follow the users in one numbering, since pyg-lib samples that faster than a graph with types.
# It may size a table by the offsets, so they cover the items too.
watches = (F.pad(watches[0], (0, int(watches[1].max()) + 1), value=len(watches[1])), watches[1] + users)
if not os.path.exists("items.faiss"):
    index = faiss.IndexHNSWFlat(WIDTH + 1, 24, faiss.METRIC_INNER_PRODUCT)
    index.hnsw.efConstruction, index.hnsw.efSearch = 128, 128
    index.add(np.fromfile("items.f32", dtype=np.float32).reshape(-1, WIDTH + 1))
    faiss.write_index(index, "items.faiss")
index = faiss.read_index("items.faiss")
faiss.omp_set_num_threads(1)
torch.set_num_threads(1)

inputs = torch.randn(users, features + POSITION + 1)
layers = [SAGEConv(inputs.shape[1], WIDTH), SAGEConv(WIDTH, WIDTH)]
head = torch.nn.Linear(WIDTH, 1)
ids = torch.randn(int(watches[1].max()) + 1 - users, WIDTH)
attributes, gates = torch.nn.Linear(features, WIDTH), torch.nn.Linear(8, 4)
correction = torch.nn.Sequential(torch.nn.Linear(4 * WIDTH + 8, 2 * WIDTH), torch.nn.ELU(), torch.nn.Linear(2 * WIDTH, WIDTH))
queries, focuses = torch.randn(2, 6, WIDTH)
facts = torch.randn(5, 1)


def hop(graph, targets, fanout):
    rows, columns, nodes, *_ = neighbor_sample(*graph, targets, [fanout], return_edge_id=False)
    return rows, nodes[columns]


def attend(step, rows, sources, count, context=0):
    query = (scatter(sources, rows, dim_size=count, reduce="mean") + context) * focuses[step] + queries[step]
    shares = softmax((query[rows] * sources).sum(1), rows, num_nodes=count)
    return scatter(shares[:, None] * sources, rows, dim_size=count)


class Service(services.GraphkinServicer):
    @torch.inference_mode()
    def Score(self, request, _):
        seeds = torch.tensor([int(each) for each in request.ids])
        rows, columns, nodes, _, node_counts, edge_counts = neighbor_sample(*friends, seeds, [25, 10], return_edge_id=False)
        h, edges = inputs[nodes], torch.stack([columns, rows])
        for at, layer in enumerate(layers):
            h = F.relu(layer((h, h[: sum(node_counts[: 2 - at])]), edges[:, : sum(edge_counts[: 2 - at])]))
        scores = head(h).sigmoid().flatten().tolist()
        return messages.ScoreReply(model=request.model, scores=[dict(id=id, score=score) for id, score in zip(request.ids, scores)])

    @torch.inference_mode()
    def Recall(self, request, _):
        user = torch.tensor([int(request.user)])
        own = attributes(inputs[user, :features])
        rows, items = hop(watches, user, 128)
        mine = (torch.zeros(len(items), 5) @ facts).softmax(0).T @ ids[items - users]
        rows, near = hop(friends, user, 25)
        far_rows, far = hop(watches, near, 40)
        theirs = attend(2, rows, attend(1, far_rows, ids[far - users], len(near)), 1, own + mine)
        rows, some = hop(friends, user, 10)
        next_rows, beyond = hop(friends, some, 5)
        beyond, places = beyond.unique(return_inverse=True)
        far_rows, far = hop(watches, beyond, 15)
        wider = attend(4, next_rows, attend(3, far_rows, ids[far - users], len(beyond))[places], len(some))
        wider = attend(5, rows, wider, 1, own + mine)
        counts = torch.tensor([[0.0, len(items), len(near), len(some)]])
        evidence = torch.cat([counts.clamp(max=1), counts.log1p() / 3], 1)
        pooled = F.softplus(gates(evidence)) @ torch.cat([own, mine, theirs, wider])
        direction = F.normalize(pooled + 0.1 * correction(torch.cat([own, mine, theirs, wider, evidence], 1)))
        history = set((watches[1][watches[0][user] : watches[0][user + 1]] - users).tolist())
        query = F.pad(direction / 0.12, (0, 1), value=1).numpy()
        (scores,), (found,) = index.search(query, request.top + min(request.top, len(history)))
        best = [dict(id=str(item), score=score, channel="gnn") for item, score in zip(found.tolist(), scores.tolist()) if item not in history]
        return messages.RecallReply(model=request.model, items=best[: request.top])


# With Python's lock, more threads than this only take turns.
server = grpc.server(ThreadPoolExecutor(1))
services.add_GraphkinServicer_to_server(Service(), server)
server.add_insecure_port(f"127.0.0.1:{port}")
server.start()
server.wait_for_termination()
