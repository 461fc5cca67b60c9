"""The models among which the holdout chooses under `max_size`, and the shape of each."""

from bisect import bisect_right
from collections.abc import Iterator

from clue_tf.config import Config
from clue_tf.errors import too_small
from clue_tf.model_kinds import DEFAULT_MODEL, QUICK_MODEL
from clue_tf.plan import thresholds
from clue_tf.plan.encoder_choice import (
    affordable_model,
    deciding,
    encoder_for_languages,
    lstm_settings,
    usual_model,
    why_no_encoder,
    why_not_english,
)
from clue_tf.plan.model_plans import fitted_config
from clue_tf.plan.plan import Settings
from clue_tf.plan.profile import Profile

_PRUNED = {"model": "compact-pruned"}
_MANIFEST_BYTES = 4096
_CLUSTER_NAME_BYTES = 200
_MOST_VOCABULARY_BYTES = 40_000  # of the words that name an encoder model's clusters


def candidates(profile: Profile, request: Settings, *, is_taught: bool) -> list[Settings]:
    """The settings of each, the quickest to train first."""
    asked = Config.from_recipe(**request)
    is_open = asked.recipe == "default" and not profile.machine.is_one_of_several
    if asked.encoder == "sum" and asked.recipe == "default":
        found = _ngram_models(profile, request, asked, is_open, is_taught)
        if is_open and not request.keys() & {"model", "encoder"}:
            found += _networks(profile, request, affordable_model(profile, request))
    elif (
        is_open and not asked.is_pretrained and (asked.kind.pretrained or asked.kind.needs_encoder)
    ):
        found = _networks(profile, request, asked.model)
    else:
        found = []
    return [_with_named(profile, own, request) for own in found] or [only_model(profile, request)]


def only_model(profile: Profile, request: Settings) -> Settings:
    """The settings of the model that the request names, where there is nothing to choose."""
    if not Config.from_recipe(**request).is_pretrained:
        return request
    return _with_named(profile, {"model": usual_model(request)} | request, request)


def may_hold_encoder(profile: Profile, request: Settings) -> bool:
    smallest = thresholds.SMALLEST_ENGLISH_ENCODER
    if why_not_english(profile):
        smallest = thresholds.SMALLEST_MULTILINGUAL_ENCODER
    return request["max_size"] >= smallest and not ("encoder" in request or lstm_settings(request))


def _with_named(profile: Profile, own: Settings, request: Settings) -> Settings:
    """A candidate's own settings, and over them those of the request that it has."""
    config = Config.from_recipe(**own | {"max_size": request["max_size"]})
    config = config.changed(**{key: request[key] for key in request.keys() & {"embedding"}})
    its_own = {key: own[key] for key in ("model", "encoder") if key in own}
    settings = own | {key: x for key, x in request.items() if config.takes(key)} | its_own
    if not config.is_pretrained:
        return settings
    shape, size = _encoder_shape(profile, settings)
    if size > request["max_size"]:
        raise too_small(config.model, request["max_size"], size)
    return shape | settings


def _ngram_models(
    profile: Profile, request: Settings, asked: Config, is_open: bool, is_taught: bool
) -> list[Settings]:
    shared_vectors = {"model": asked.model}
    is_named = "model" in request
    if profile.classes > thresholds.MANY_CLASSES and (asked.embedding == "se" or not is_named):
        return [_PRUNED]
    # Only the pruned model learns from a teacher's probabilities as they are.
    may_win = is_taught or profile.classes >= thresholds.FEWEST_CLASSES_TO_PRUNE
    return [_PRUNED, shared_vectors] if is_open and may_win and not is_named else [shared_vectors]


def _networks(profile: Profile, request: Settings, model: str) -> list[Settings]:
    found, budget = [], request["max_size"]
    room = thresholds.LAYERS_SHARE * budget
    if _lstm_bytes(profile, thresholds.NARROWEST_LSTM, thresholds.CLUSTERS_IN_A_BUDGET) > room:
        return []
    if model != QUICK_MODEL:
        found.append({"model": model, "encoder": "lstm"} | _lstm_shape(profile, request, room))
    if may_hold_encoder(profile, request) and not why_no_encoder(profile, request):
        own = {"model": model, "encoder": encoder_for_languages(profile)}
        if _encoder_shape(profile, own | {"max_size": budget})[1] <= budget:
            found.append(own)
    return found


def _lstm_shape(profile: Profile, request: Settings, room: float) -> Settings:
    """The default's width and clusters, or as much of them as `room` holds."""
    usual, _ = fitted_config(profile, deciding(request) | {"model": DEFAULT_MODEL})
    width, clusters = usual.width, usual.num_clusters or 1
    if _lstm_bytes(profile, width, clusters) > room:
        clusters = min(clusters, thresholds.CLUSTERS_IN_A_BUDGET)
        widths = range(thresholds.NARROWEST_LSTM, width + 1, 4)
        fitting = bisect_right(widths, room, key=lambda each: _lstm_bytes(profile, each, clusters))
        width = widths[fitting - 1]
    # Only a table of clusters leaves bytes for a linear path.
    has_table = request.get("cluster_table", True) and request.get("embedding", "se") == "se"
    stages = dict.fromkeys(("cluster_table", "linear_path", "final_pass"), has_table)
    return {"width": width, "num_clusters": clusters} | stages


def _lstm_bytes(profile: Profile, width: int, clusters: int) -> int:
    """At 8 bits: the LSTM, the alignment, the output layer and the classifier."""
    return (6 + clusters + 1) * width**2 + profile.classes * width


def _encoder_shape(profile: Profile, settings: Settings) -> tuple[Settings, int]:
    """The best shape that fits with the named settings, or else the smallest, and its bytes."""
    config, _ = fitted_config(profile, settings)
    shapes = [*_encoder_shapes(profile, settings)]
    # Shapes that agree with the named values come first, so that naming a planned one is no change.
    shapes.sort(key=lambda shape: any(settings.get(key, x) != x for key, x in shape.items()))
    sizes = [_encoder_bytes(profile, config.changed(**shape | settings)) for shape in shapes]
    fitting = (size for size in sizes if size <= settings["max_size"])
    size = next(fitting, min(sizes))
    return shapes[sizes.index(size)], size


def _encoder_shapes(profile: Profile, settings: Settings) -> Iterator[Settings]:
    """In the order of what they cost in accuracy. Under 4 bits, dropping layers costs less."""
    encoder = profile.encoder
    assert encoder
    usual, _ = fitted_config(profile, deciding(settings) | {"encoder": settings["encoder"]})
    depth, half, clusters = encoder.depth, -(-encoder.depth // 2), usual.num_clusters or 1
    yield {
        "encoder_layers": depth,
        "weight_bits": 8,
        "table_slice": encoder.usual_slice,
        "own_pieces": 0,
        "num_clusters": clusters,
    }
    ladder = [(depth, bits, 4) for bits in (8, 6, 5, 4)]
    ladder += [(depth, 4, 8), (depth, 4, 16)]
    ladder += [(layers, 4, 8) for layers in range(depth - 1, half - 1, -1)]
    ladder += [(layers, 4, 16) for layers in range(half, 0, -1)]
    for layers, bits, size in ladder:
        yield {
            "encoder_layers": layers,
            "weight_bits": bits,
            "table_slice": max(each for each in encoder.table_bytes if each <= size),
            # Long slices blur the pieces, which matters most for those that the texts use.
            "own_pieces": min(encoder.pieces_used, thresholds.MOST_OWN_PIECES) if size > 4 else 0,
            "num_clusters": min(clusters, thresholds.CLUSTERS_IN_A_BUDGET),
        }


def _encoder_bytes(profile: Profile, config: Config) -> int:
    """At most what a file takes with this encoder, its head and the least linear path."""
    encoder = profile.encoder
    assert encoder
    bits, width = config.weight_bits or 32, encoder.width

    def matrix(rows: int, columns: int, bits: int = bits) -> int:
        return rows * columns * bits // 8 + 8 * columns + 32

    layers = min(config.encoder_layers or encoder.depth, encoder.depth)
    a_layer = sum(matrix(*shape) for shape in encoder.kernel_shapes) + encoder.vector_bytes
    positions = min(max(config.max_length or 0, 3), encoder.window)
    size = layers * a_layer + matrix(positions, width, max(bits, 8)) + encoder.outer_bytes

    whole_table = 4 * encoder.table_rows * width
    coded_table = encoder.table_bytes.get(config.table_slice or encoder.usual_slice, whole_table)
    size += encoder.tokenizer_bytes + (coded_table if config.weight_bits else whole_table)
    if own := config.own_pieces:
        size += matrix(own, width) + matrix(encoder.table_rows, 1, own.bit_length())

    size += matrix(encoder.vector_width + width, profile.classes, max(bits, 8))
    clusters = config.num_clusters or 0
    if config.kind.network and config.head == "align":
        size += 2 * 4 * width * clusters + _CLUSTER_NAME_BYTES * clusters
    elif config.kind.network:
        kernels = clusters + {"dot": 0, "general": 1, "concat": 2}[config.score]
        size += config.num_layers * (matrix(kernels * width, width) + 24 * width)
        size += matrix(width, width) + 4 * width * (clusters + 3) + _CLUSTER_NAME_BYTES * clusters
    size += _MANIFEST_BYTES + profile.label_bytes
    size += min(profile.vocabulary_bytes, _MOST_VOCABULARY_BYTES)
    return int(size / (1 - thresholds.PATH_SHARE)) + 1
