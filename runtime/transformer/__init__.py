"""What families with a transformer share: stacks, the cache, the batcher and the sampler."""
