"""The reference's modules joined into whole stages, as upstream joins them.

No package holds V5's Euler loop or its chunking, so those two are restated here.
"""

from unittest import mock

import numpy as np
import torch
import transformers

from legato.models.gpt_sovits import files
from legato.runtime.networks.noise import normal


def noise_of(seed, number=1):
    """A function that gives the noise which Legato draws for a segment."""
    random = np.random.default_rng((number, seed))
    return lambda rows, columns: torch.from_numpy(normal(random, rows, columns))


def bert(folder):
    model = transformers.BertModel.from_pretrained(
        folder / files.BERT, dtype=torch.float32, add_pooling_layer=False
    )
    return model.eval().requires_grad_(False)


def bert_features(model, phrase):
    """[phones, width], which is zero but for Mandarin."""
    features = torch.zeros(len(phrase.phones), model.config.hidden_size).to(
        model.device, model.dtype
    )
    for run in phrase.mandarin:
        tokens, repeats = (torch.tensor(x, device=model.device) for x in (run.tokens, run.repeats))
        hidden = model(tokens[None], output_hidden_states=True).hidden_states[-3][0, 1:-1]
        features[run.first_phone :][: run.repeats.sum()] = hidden.repeat_interleave(repeats, dim=0)
    return features


def tokens(ar, prompt, features, clip, most, **sampling):
    """At most so many new ones. ``features`` covers the transcript and then the segment."""
    phrases = [phrase for phrase in (prompt.transcript, prompt.segment) if phrase]
    phones = torch.tensor(np.concatenate([p.phones for p in phrases]), device=features.device)
    given = torch.tensor(clip, device=features.device)[None] if len(clip) else None
    lengths = torch.tensor([len(phones)], device=features.device)
    # It stops once it has drawn more than this.
    drawn, _ = ar.infer_panel(
        phones[None], lengths, given, features.T[None], early_stop_num=most - 1, **sampling
    )
    return drawn[0, len(clip) :]


def v2_samples(synthesizer, drawn, phones, style, noise, **options):
    def seeded(like):
        return noise(like.shape[2], like.shape[1]).T[None].to(like)

    with mock.patch.object(torch, "randn_like", seeded):
        ge = style.view(1, -1, 1)
        return synthesizer.decode(drawn.view(1, 1, -1), phones[None], None, ge=ge, **options)[0, 0]


def v5_example(features, mel):
    """The prompt's features and mel, cut to the shorter and then to their last 500 frames."""
    frames = min(len(features), len(mel))
    return features[:frames][-500:], mel[:frames][-500:]


def v5_mel(dit, example, features, noise, steps, guidance):
    prompt_features, prompt_mel = example
    length, chunks = len(prompt_mel), []
    for new in features.split(min(1000 - length, 640)):
        joined = torch.cat([prompt_features, new])
        x = torch.cat([0 * prompt_mel, 0.875 * noise(len(new), 100).to(prompt_mel)])
        for step in range(steps):
            x[:length] = 0
            velocity = dit(x, prompt_mel, joined, step / steps)
            if guidance:
                velocity += guidance * (velocity - dit(x, 0 * prompt_mel, joined, step / steps))
            x = x + velocity / steps
        chunks.append(x[length:])
        prompt_features = torch.cat([example[0][:-32], new[-32:]])
        prompt_mel = torch.cat([example[1][:-32], chunks[-1][-32:]])
    return torch.cat(chunks)
