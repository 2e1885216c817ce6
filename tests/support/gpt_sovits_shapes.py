"""The names and shapes in GPT-SoVITS's files, at the published sizes or at tiny ones."""

from dataclasses import dataclass

from legato.models.gpt_sovits.version import Version

PHONES, CODES, HIDDEN, HUBERT_WIDTH, BANDS = 732, 1024, 192, 768, 100
FRONT_KERNELS = (10, 3, 3, 3, 3, 2, 2)


@dataclass(frozen=True)
class Sizes:
    """The defaults are the published ones."""

    ar_layers: int = 24
    ar_width: int = 512
    ar_heads: int = 16
    text_layers: int = 6  # each of the other two encoders has half as many
    text_mlp: int = 768
    features: int = 512
    dit_depth: int = 22
    dit_width: int = 1024
    vocoder: int = 512  # v2ProPlus has half as many again
    hubert_layers: int = 12
    hubert_front: int = 512
    hubert_mlp: int = 3072
    hubert_kernel: int = 128
    bert_layers: int = 24
    bert_width: int = 1024
    bert_mlp: int = 4096
    speaker_width: int = 64
    speaker_blocks: tuple = (3, 4, 6, 3)


TINY = Sizes(
    ar_layers=2,
    ar_width=64,
    ar_heads=2,
    text_layers=2,
    text_mlp=64,
    features=64,
    dit_depth=2,
    dit_width=128,
    vocoder=64,
    hubert_layers=1,
    hubert_front=16,
    hubert_mlp=32,
    hubert_kernel=8,
    bert_layers=3,
    bert_mlp=32,
    speaker_width=8,
    speaker_blocks=(2, 1, 2, 1),
)


def layer(name, *shape):
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def under(prefix, shapes):
    return {prefix + name: shape for name, shape in shapes.items()}


def style_width(version):
    return 1024 if version.has_speaker_model else 512


def upsampling(version, sizes):
    """Channels, strides and kernels."""
    if version.has_dit:
        return sizes.vocoder, [10, 6, 2, 2, 2], [20, 12, 4, 4, 4]
    if version is Version.V2_PRO_PLUS:
        return sizes.vocoder * 3 // 2, [10, 8, 2, 2, 2], [20, 16, 8, 2, 2]
    return sizes.vocoder, [10, 8, 2, 2, 2], [16, 16, 8, 2, 2]


def gpt(sizes):
    width = sizes.ar_width
    shapes = layer("bert_proj", width, sizes.bert_width)
    for kind, rows in (("text", PHONES), ("audio", CODES + 1)):
        shapes[f"ar_{kind}_embedding.word_embeddings.weight"] = (rows, width)
        shapes[f"ar_{kind}_position.alpha"] = (1,)
    block = {"self_attn.in_proj_weight": (3 * width, width), "self_attn.in_proj_bias": (3 * width,)}
    block |= layer("self_attn.out_proj", width, width)
    block |= layer("linear1", 4 * width, width) | layer("linear2", width, 4 * width)
    block |= layer("norm1", width) | layer("norm2", width)
    for n in range(sizes.ar_layers):
        shapes |= under(f"h.layers.{n}.", block)
    return under("model.", shapes | {"ar_predict_layer.weight": (CODES + 1, width)})


def sovits(version, sizes):
    """Before weight norm splits some of them."""
    style = style_width(version)
    shapes = under("enc_p.", _text_encoder(sizes)) | under("ref_enc.", _style_encoder(style))
    shapes |= layer("ssl_proj", HUBERT_WIDTH, HUBERT_WIDTH, 2)
    codebook = {"inited": (1,), "cluster_size": (CODES,)}
    codebook |= dict.fromkeys(("embed", "embed_avg"), (CODES, HUBERT_WIDTH))
    shapes |= under("quantizer.vq.layers.0._codebook.", codebook)
    if version.has_dit:
        width = sizes.features
        shapes |= layer("bridge.0", width, HIDDEN, 1) | layer("linear_mel", BANDS, width, 1)
        shapes |= layer("wns1.pre", width, width, 1) | layer("wns1.proj", width, width, 1)
        shapes |= under("wns1.enc.", _wavenet(width, 8, style))
        return shapes | under("cfm.estimator.", _dit(sizes))
    coupling = layer("pre", HIDDEN, HIDDEN // 2, 1) | layer("post", HIDDEN // 2, HIDDEN, 1)
    for n in range(0, 8, 2):
        shapes |= under(f"flow.flows.{n}.", coupling | under("enc.", _wavenet(HIDDEN, 4, style)))
    if version.has_speaker_model:
        shapes |= layer("sv_emb", style, 320 * sizes.speaker_width) | layer("ge_to512", 512, style)
        shapes["prelu.weight"] = (style,)
    return shapes | under("dec.", vocoder(version, sizes))


def vocoder(version, sizes):
    width, _, kernels = upsampling(version, sizes)
    shapes = layer("conv_pre", width, BANDS if version.has_dit else HIDDEN, 7)
    if version.has_dit:
        shapes["conv_post.bias"] = (1,)
    else:
        shapes |= layer("cond", width, style_width(version), 1)
    for n, kernel in enumerate(kernels):
        width //= 2
        shapes |= {f"ups.{n}.weight": (2 * width, width, kernel), f"ups.{n}.bias": (width,)}
        for stack, size in enumerate((3, 7, 11), start=3 * n):
            for conv in (f"convs{half}.{unit}" for half in (1, 2) for unit in range(3)):
                shapes |= layer(f"resblocks.{stack}.{conv}", width, width, size)
    return shapes | {"conv_post.weight": (1, width, 7)}


def _text_encoder(sizes):
    shapes = layer("ssl_proj", HIDDEN, HUBERT_WIDTH, 1) | layer("proj", 2 * HIDDEN, HIDDEN, 1)
    shapes["text_embedding.weight"] = (PHONES, HIDDEN)
    half = sizes.text_layers // 2
    for name, count in (("_ssl", half), ("_text", sizes.text_layers), ("2", half)):
        for n in range(count):
            block = {f"attn_layers.{n}.emb_rel_{kind}": (1, 9, HIDDEN // 2) for kind in "kv"}
            for kind in "qkvo":
                block |= layer(f"attn_layers.{n}.conv_{kind}", HIDDEN, HIDDEN, 1)
            block |= layer(f"ffn_layers.{n}.conv_1", sizes.text_mlp, HIDDEN, 3)
            block |= layer(f"ffn_layers.{n}.conv_2", HIDDEN, sizes.text_mlp, 3)
            block |= {
                f"norm_layers_{k}.{n}.{p}": (HIDDEN,) for k in "12" for p in ("gamma", "beta")
            }
            shapes |= under(f"encoder{name}.", block)
    for kind in "qkvo":
        shapes |= layer(f"mrte.cross_attention.conv_{kind}", 512, 512, 1)
    shapes |= layer("mrte.c_pre", 512, HIDDEN, 1) | layer("mrte.text_pre", 512, HIDDEN, 1)
    return shapes | layer("mrte.c_post", HIDDEN, 512, 1)


def _style_encoder(style):
    shapes = layer("spectral.0.fc", 128, 704) | layer("fc.fc", style, 128)
    for name in ("spectral.3.fc", *(f"slf_attn.{n}" for n in ("w_qs", "w_ks", "w_vs", "fc"))):
        shapes |= layer(name, 128, 128)
    for n in range(2):
        shapes |= layer(f"temporal.{n}.conv1.conv", 256, 128, 5)
    return shapes


def _wavenet(width, depth, style):
    shapes = layer("cond_layer", 2 * width * depth, style, 1)
    for n in range(depth):
        shapes |= layer(f"in_layers.{n}", 2 * width, width, 5)
        shapes |= layer(f"res_skip_layers.{n}", width if n == depth - 1 else 2 * width, width, 1)
    return shapes


def _dit(sizes):
    width, text = sizes.dit_width, sizes.features
    shapes = layer("time_embed.time_mlp.0", width, 256) | layer(
        "time_embed.time_mlp.2", width, width
    )
    block = layer("dwconv", text, 1, 7) | layer("norm", text)
    block |= layer("pwconv1", 2 * text, text) | layer("pwconv2", text, 2 * text)
    block |= dict.fromkeys(("grn.gamma", "grn.beta"), (1, 1, 2 * text))
    for n in range(4):
        shapes |= under(f"text_embed.text_blocks.{n}.", block)
    shapes |= layer("input_embed.proj", width, 2 * BANDS + text)
    for n in (0, 2):
        shapes |= layer(f"input_embed.conv_pos_embed.conv1d.{n}", width, width // 16, 31)
    block = layer("attn_norm.linear", 6 * width, width)
    for name in ("to_q", "to_k", "to_v", "to_out.0"):
        block |= layer(f"attn.{name}", width, width)
    block |= layer("ff.ff.0.0", 2 * width, width) | layer("ff.ff.2", width, 2 * width)
    for n in range(sizes.dit_depth):
        shapes |= under(f"transformer_blocks.{n}.", block)
    shapes |= layer("norm_out.linear", 2 * width, width) | layer("proj_out", BANDS, width)
    return shapes | {"rotary_embed.inv_freq": (32,)}


def hubert(sizes):
    width, front = HUBERT_WIDTH, sizes.hubert_front
    shapes = {
        f"feature_extractor.conv_layers.{n}.conv.weight": (front, front if n else 1, kernel)
        for n, kernel in enumerate(FRONT_KERNELS)
    }
    shapes |= layer("feature_extractor.conv_layers.0.layer_norm", front)
    shapes |= layer("feature_projection.layer_norm", front)
    shapes |= layer("feature_projection.projection", width, front)
    shapes |= layer("encoder.pos_conv_embed.conv", width, width // 16, sizes.hubert_kernel)
    block = layer("layer_norm", width) | layer("final_layer_norm", width)
    for name in ("q", "k", "v", "out"):
        block |= layer(f"attention.{name}_proj", width, width)
    block |= layer("feed_forward.intermediate_dense", sizes.hubert_mlp, width)
    block |= layer("feed_forward.output_dense", width, sizes.hubert_mlp)
    for n in range(sizes.hubert_layers):
        shapes |= under(f"encoder.layers.{n}.", block)
    return shapes | layer("encoder.layer_norm", width) | {"masked_spec_embed": (width,)}


def bert(sizes, vocabulary):
    width = sizes.bert_width
    rows = {"word": vocabulary, "position": 512, "token_type": 2}
    shapes = {f"embeddings.{kind}_embeddings.weight": (n, width) for kind, n in rows.items()}
    block = layer("attention.output.LayerNorm", width) | layer("output.LayerNorm", width)
    for name in ("self.query", "self.key", "self.value", "output.dense"):
        block |= layer(f"attention.{name}", width, width)
    block |= layer("intermediate.dense", sizes.bert_mlp, width)
    block |= layer("output.dense", width, sizes.bert_mlp)
    for n in range(sizes.bert_layers):
        shapes |= under(f"encoder.layer.{n}.", block)
    return under("bert.", shapes | layer("embeddings.LayerNorm", width))


def speaker(sizes):
    def norm(name, width):
        statistics = {"running_mean": (width,), "running_var": (width,), "num_batches_tracked": ()}
        return layer(name, width) | under(f"{name}.", statistics)

    def conv(name, norm_name, outputs, inputs, kernel):
        return {f"{name}.weight": (outputs, inputs, kernel, kernel)} | norm(norm_name, outputs)

    def fusion(width):
        inner = width // 4
        shapes = layer("0", inner, 2 * width, 1, 1) | layer("3", width, inner, 1, 1)
        return under("local_att.", shapes | norm("1", inner) | norm("4", width))

    inputs = sizes.speaker_width
    shapes = conv("conv1", "bn1", inputs, 1, 3)
    for stage, count in enumerate(sizes.speaker_blocks):
        outputs = 4 * sizes.speaker_width << stage
        part = outputs * 24 // 256
        for n in range(count):
            block = conv("conv1", "bn1", 4 * part, inputs, 1)
            block |= conv("conv3", "bn3", outputs, 4 * part, 1)
            for k in range(4):
                block |= conv(f"convs.{k}", f"bns.{k}", part, part, 3)
            for k in range(3 if stage >= 2 else 0):
                block |= under(f"fuse_models.{k}.", fusion(part))
            if n == 0:
                block |= conv("shortcut.0", "shortcut.1", outputs, inputs, 1)
            shapes |= under(f"layer{stage + 1}.{n}.", block)
            inputs = outputs
    shapes["layer3_ds.weight"] = (inputs, inputs // 2, 3, 3)
    return shapes | under("fuse34.", fusion(inputs)) | layer("seg_1", 192, 20 * inputs)
