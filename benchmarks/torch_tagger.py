"""The same architecture in PyTorch, with pytorch-crf. A test holds its scores equal to the JAX model's."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torchcrf import CRF
from transformers import BertModel

from medner_jax.encoding.tags import legal_moves, tag_count

_ILLEGAL = -50  # A larger penalty makes exp underflow, which is several times slower on a CPU.


class MaskedCrf(CRF):
    """As Wei et al. do it: illegal moves are reset to a large penalty after each update."""

    def __init__(self, types: int) -> None:
        super().__init__(tag_count(types), batch_first=True)
        for name, legal in zip(("no_start", "no_move", "no_end"), legal_moves(types), strict=True):
            self.register_buffer(name, torch.from_numpy(~legal))
        self.forbid()

    @torch.no_grad()
    def forbid(self) -> None:
        self.start_transitions.masked_fill_(self.no_start, _ILLEGAL)
        self.transitions.masked_fill_(self.no_move, _ILLEGAL)
        self.end_transitions.masked_fill_(self.no_end, _ILLEGAL)

    def decode_at_once(self, scores: Tensor, real: Tensor) -> list[list[int]]:
        """`decode`, padded with O. That reads each tag back from the card by itself, which no tuned peer would."""
        best, pointers = self.start_transitions + scores[:, 0], []
        staying = torch.arange(self.num_tags, device=scores.device)
        for place in range(1, scores.shape[1]):
            reached, previous = (best[:, :, None] + self.transitions).max(1)
            best = torch.where(real[:, place, None], reached + scores[:, place], best)
            pointers.append(torch.where(real[:, place, None], previous, staying))
        path = [(best + self.end_transitions).argmax(1, keepdim=True)]
        for previous in reversed(pointers):
            path.append(previous.gather(1, path[-1]))
        return torch.cat(path[::-1], 1).masked_fill(~real, 0).tolist()


class Head(nn.Module):
    def __init__(self, width: int, heads: int, tags: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.1)
        self.convolutions = nn.ModuleList(nn.Conv1d(width, width, 3, padding=1) for _ in range(3))
        self.attention = nn.MultiheadAttention(width, heads, bias=False, batch_first=True)
        self.lstm = nn.LSTM(width, width // 2, batch_first=True, bidirectional=True)
        self.gates = nn.Linear(2 * width, 2 * width)
        self.linear = nn.Linear(3 * width, tags)
        self.factors = nn.Parameter(0.1 * torch.randn(3 * width, tags, 8))
        hidden = [nn.Sequential(nn.Linear(size, 400), nn.ReLU(), self.dropout) for size in (3 * width, 400, 400)]
        self.deep = nn.Sequential(*hidden, nn.Linear(400, tags), nn.ReLU())

    def forward(self, encoded: Tensor, real: Tensor) -> Tensor:
        encoded = self.dropout(encoded)
        x = self.dropout(torch.cat([self._local(encoded, real), self._global(encoded, real)], -1))
        unit = nn.functional.normalize(x, dim=-1)
        summed = (unit @ self.factors.flatten(1)).unflatten(-1, self.factors.shape[1:])
        pairwise = 0.5 * (summed.square().sum(-1) - unit.square() @ self.factors.square().sum(-1))
        return self.linear(x) + pairwise + self.deep(x)

    def _local(self, x: Tensor, real: Tensor) -> Tensor:
        x = x.transpose(1, 2)
        for convolution in self.convolutions:
            x = convolution(x * real[:, None]).relu()
        x = x.transpose(1, 2)
        return self.attention(x, x, x, key_padding_mask=~real, need_weights=False)[0]

    def _global(self, x: Tensor, real: Tensor) -> Tensor:
        lengths = real.sum(1)
        last = (lengths - 1)[:, None, None]
        if x.is_cuda:
            packed = pack_padded_sequence(x, lengths.cpu(), batch_first=True, enforce_sorted=False)
            states = pad_packed_sequence(self.lstm(packed)[0], batch_first=True, total_length=x.shape[1])[0]
        else:
            states = self._each_way(x, (last - torch.arange(x.shape[1])[None, :, None]).clamp(min=0))
        forward, backward = states.chunk(2, -1)
        sentence = torch.cat([forward.take_along_dim(last, 1), backward[:, :1]], -1).expand_as(states)
        both = torch.cat([sentence, states], -1)
        return self.gates(both).sigmoid() * both

    def _each_way(self, x: Tensor, flip: Tensor) -> Tensor:
        """Rows are reversed by hand: on a CPU, a packed sequence would leave oneDNN's fused LSTM for a slow loop."""
        zeros = [x.new_zeros(1, len(x), self.lstm.hidden_size)] * 2
        forward, backward = (
            torch.lstm(rows, zeros, weights, True, 1, 0.0, self.training, False, True)[0]
            for rows, weights in zip((x, x.take_along_dim(flip, 1)), self.lstm.all_weights, strict=True)
        )
        return torch.cat([forward, backward.take_along_dim(flip, 1)], -1)


class Scorer(nn.Module):
    """Tag scores for the characters of `[CLS] characters [SEP]` rows. Unless `full`, the head is one dense layer."""

    def __init__(self, encoder: Path, types: int, *, full: bool = True) -> None:
        super().__init__()
        self.bert = BertModel.from_pretrained(encoder, add_pooling_layer=False)
        width, tags = self.bert.config.hidden_size, tag_count(types)
        self.head = Head(width, self.bert.config.num_attention_heads, tags) if full else nn.Linear(width, tags)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        encoded = self.bert(ids, attention_mask=mask).last_hidden_state[:, 1:-1]
        return (self.head(encoded, mask[:, 2:]) if isinstance(self.head, Head) else self.head(encoded)).float()
