"""The assigners and losses of v4, v5, YOLOX and v8, one slot and one object at a time.

They follow the published rules and share no code with the package. Each takes raw maps and, for
each image, a list of (box, label). It gives the loss, and the positives as (image, object, slot).
"""

import math
from collections import defaultdict
from itertools import product
from typing import NamedTuple

import torch
from torch.nn.functional import softplus

STRIDES = (8, 16, 32)


class Slot(NamedTuple):
    level: int
    stride: int
    row: int
    column: int
    anchor: int
    raw: torch.Tensor

    @property
    def point(self):
        return (self.column + 0.5) * self.stride, (self.row + 0.5) * self.stride


def slots_of(maps, image, per_cell=1):
    for level, each in enumerate(maps):
        channels, rows, columns = each.shape[1:]
        raws = each[image].double().permute(1, 2, 0).reshape(-1, channels // per_cell)
        for place, raw in zip(
            product(range(rows), range(columns), range(per_cell)), raws, strict=True
        ):
            yield Slot(level, STRIDES[level], *place, raw)


def plain(values):
    return [float(v.detach()) if torch.is_tensor(v) else v for v in values]


def corners(x, y, w, h):
    return x - w / 2, y - h / 2, x + w / 2, y + h / 2


def centred(box):
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2, box[2] - box[0], box[3] - box[1]


def iou(a, b):
    w, h = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    shared = max(w, 0) * max(h, 0)
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def ciou(box, truth):
    (x, y, w, h), (tx, ty, tw, th) = centred(box), centred(truth)
    diagonal = sum((max(box[i + 2], truth[i + 2]) - min(box[i], truth[i])) ** 2 for i in (0, 1))
    atan = torch.atan if torch.is_tensor(w) else math.atan
    v, overlap = 4 / math.pi**2 * (math.atan(tw / th) - atan(w / h)) ** 2, iou(box, truth)
    (alpha,) = plain([v / (1 - overlap + v)])
    return overlap - ((x - tx) ** 2 + (y - ty) ** 2) / diagonal - alpha * v


def bce(logit, target):
    return softplus(logit) - logit * target


def class_bce(logits, targets):
    """Summed over classes, with targets as {label: value}."""
    return bce(logits, logits.new_tensor([targets.get(c, 0) for c in range(len(logits))])).sum()


def inside(point, box):
    return box[0] < point[0] < box[2] and box[1] < point[1] < box[3]


def yolov4(maps, objects, anchors, box_weight, average=True):
    total, positives = 0, set()
    for image, truths in enumerate(objects):
        fits = [
            [
                [iou(corners(0, 0, *centred(box)[2:]), corners(0, 0, *a)) for a in level]
                for level in anchors
            ]
            for box, _ in truths
        ]
        for index, slot in enumerate(slots_of(maps, image, 3)):
            t, s, g = slot.raw, slot.stride, (1.2, 1.1, 1.05)[slot.level]
            box = corners(
                (slot.column + g * t[0].sigmoid() - (g - 1) / 2) * s,
                (slot.row + g * t[1].sigmoid() - (g - 1) / 2) * s,
                anchors[slot.level][slot.anchor][0] * t[2].exp(),
                anchors[slot.level][slot.anchor][1] * t[3].exp(),
            )
            here = []
            for number, (truth, label) in enumerate(truths):
                (x, y, _, _), fit = centred(truth), fits[number][slot.level][slot.anchor]
                in_cell = (x // s, y // s) == (slot.column, slot.row)
                if in_cell and (fit > 0.213 or fit == max(map(max, fits[number]))):
                    here.append((truth, label))
                    positives.add((image, number, index))
            if here:
                classes = {label: 1 for _, label in here}
                boxes = sum(1 - ciou(box, truth) for truth, _ in here)
                total += box_weight * boxes / (len(classes) if average else 1)
                total += bce(t[4], 1) + class_bce(t[5:], classes)
            else:
                fixed = plain(box)
                close = any(iou(fixed, truth) > 0.7 for truth, _ in truths)
                if not (close and t[5:].sigmoid().max() > 0.25):
                    total += bce(t[4], 0)
    return total / len(objects), positives


def _v5_cells(u, v, columns, rows):
    i, j = int(u), int(v)
    yield i, j
    for step in (-1, 1):
        across, down = (u, v) if step < 0 else (columns - u, rows - v)
        if across % 1 < 0.5 and across > 1:
            yield i + step, j
        if down % 1 < 0.5 and down > 1:
            yield i, j + step


def yolov5(maps, objects, anchors):
    box_terms, object_terms, class_terms = (defaultdict(list) for _ in range(3))
    positives, classes = set(), maps[0].shape[1] // 3 - 5
    for image, truths in enumerate(objects):
        for index, slot in enumerate(slots_of(maps, image, 3)):
            t, s, (pw, ph) = slot.raw, slot.stride, anchors[slot.level][slot.anchor]
            rows, columns = maps[slot.level].shape[2:]
            presence = 0
            for number, (truth, label) in enumerate(truths):
                x, y, w, h = centred(truth)
                cells = _v5_cells(x / s, y / s, columns, rows)
                if 1 / 4 < w / pw < 4 and 1 / 4 < h / ph < 4 and (slot.column, slot.row) in cells:
                    tx, ty, tw, th = 2 * t[:4].sigmoid()
                    centre = (slot.column + tx - 0.5) * s, (slot.row + ty - 0.5) * s
                    fit = ciou(corners(*centre, pw * tw**2, ph * th**2), truth)
                    box_terms[slot.level].append(1 - fit)
                    class_terms[slot.level].append(class_bce(t[5:], {label: 1}) / classes)
                    presence = max(presence, fit.item())
                    positives.add((image, number, index))
            object_terms[slot.level].append((4, 1, 0.4)[slot.level] * bce(t[4], presence))

    def level_means(terms):
        return sum(sum(level) / len(level) for level in terms.values())

    area = maps[0].shape[2] * maps[0].shape[3] * 8**2
    total = 0.05 * level_means(box_terms) + area / 640**2 * level_means(object_terms)
    return total + 0.5 * classes / 80 * level_means(class_terms), positives


def _simota(slots, boxes, truths):
    """{slot: object}"""

    def near(slot, truth):
        return all(abs(slot.point[i] - centred(truth)[i]) < 2.5 * slot.stride for i in (0, 1))

    candidates = [
        i for i, s in enumerate(slots) if any(inside(s.point, t) or near(s, t) for t, _ in truths)
    ]
    scores = [(s.raw[5:].sigmoid() * s.raw[4].sigmoid()).sqrt().tolist() for s in slots]
    cost, takers = defaultdict(dict), defaultdict(list)
    for number, (truth, label) in enumerate(truths):
        for i in candidates:
            wrong = -sum(math.log(p if c == label else 1 - p) for c, p in enumerate(scores[i]))
            central = inside(slots[i].point, truth) and near(slots[i], truth)
            cost[i][number] = (
                wrong - 3 * math.log(iou(boxes[i], truth) + 1e-8) + 1e5 * (not central)
            )
        k = max(1, int(sum(sorted(iou(boxes[i], truth) for i in candidates)[-10:])))
        for _, i in sorted((cost[i][number], i) for i in candidates)[:k]:
            takers[i].append(number)
    return {i: by[0] if len(by) == 1 else min(cost[i], key=cost[i].get) for i, by in takers.items()}


def yolox(maps, objects, l1):
    total, positives = 0, set()
    for image, truths in enumerate(objects):
        slots = list(slots_of(maps, image))
        boxes = [
            corners(
                (s.column + s.raw[0]) * s.stride,
                (s.row + s.raw[1]) * s.stride,
                *s.stride * s.raw[2:4].exp(),
            )
            for s in slots
        ]
        owner = _simota(slots, [plain(box) for box in boxes], truths)
        for index, slot in enumerate(slots):
            total += bce(slot.raw[4], index in owner)
            if index in owner:
                positives.add((image, owner[index], index))
                truth, label = truths[owner[index]]
                fit = iou(boxes[index], truth)
                total += 5 * (1 - fit**2) + class_bce(slot.raw[5:], {label: fit.item()})
                x, y, w, h = (value / slot.stride for value in centred(truth))
                wanted = slot.raw.new_tensor(
                    [x - slot.column, y - slot.row, math.log(w), math.log(h)]
                )
                total += l1 * (slot.raw[:4] - wanted).abs().sum()
    return total / max(len(positives), 1), positives


def _task_aligned(slots, boxes, truths):
    """{slot: (object, target)}"""
    u, m, takers = defaultdict(dict), defaultdict(dict), defaultdict(list)
    for number, (truth, label) in enumerate(truths):
        candidates = [i for i, slot in enumerate(slots) if inside(slot.point, truth)]
        for i in candidates:
            u[i][number] = max(ciou(boxes[i], truth), 0)
            m[i][number] = slots[i].raw[64 + label].sigmoid().item() ** 0.5 * u[i][number] ** 6
        for alignment, i in sorted((m[i][number], i) for i in candidates)[-10:]:
            if alignment > 0:  # any other would have the target zero, as background has
                takers[i].append(number)
    owner = {i: by[0] if len(by) == 1 else max(u[i], key=u[i].get) for i, by in takers.items()}

    def best(values, number):
        return max(values[i][number] for i in owner if owner[i] == number)

    return {i: (n, m[i][n] * best(u, n) / (best(m, n) + 1e-9)) for i, n in owner.items()}


def yolov8(maps, objects):
    total, total_q, positives = 0, 0, set()
    for image, truths in enumerate(objects):
        slots, boxes = list(slots_of(maps, image)), []
        for slot in slots:
            cells = slot.raw[:64].view(4, 16).softmax(dim=1) @ torch.arange(16.0).double()
            (left, top, right, bottom), (x, y) = cells * slot.stride, slot.point
            boxes.append((x - left, y - top, x + right, y + bottom))
        assigned = _task_aligned(slots, [plain(box) for box in boxes], truths)
        for index, slot in enumerate(slots):
            if index not in assigned:
                total += 0.5 * class_bce(slot.raw[64:], {})
                continue
            number, q = assigned[index]
            positives.add((image, number, index))
            (truth, label), (x, y) = truths[number], slot.point
            total += 0.5 * class_bce(slot.raw[64:], {label: q}) + 7.5 * q * (
                1 - ciou(boxes[index], truth)
            )
            total_q += q
            for side, pixels in enumerate([x - truth[0], y - truth[1], truth[2] - x, truth[3] - y]):
                cells = min(max(pixels / slot.stride, 0), 14.99)
                low, ce = int(cells), -slot.raw[16 * side : 16 * side + 16].log_softmax(dim=0)
                total += 1.5 * q * ((low + 1 - cells) * ce[low] + (cells - low) * ce[low + 1]) / 4
    return total / max(total_q, 1), positives
