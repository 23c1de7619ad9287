# Anthropic's list prices in US dollars per million tokens, from its pricing and model pages.
# docs/prices.md explains each key and how to override it.
date: 2027-01-02
aliases: {opus: claude-opus-5-6, sonnet: claude-sonnet-5-6, haiku: claude-haiku-5-5, fable: claude-fable-5-2}
modifiers: {batch: 0.5, us: 1.1, regional: 1.1, web_search_usd: 0.01}
billed_refusals: {since: 2026-09-24, categories: [bio, frontier_llm, reasoning_extraction]}

caches:
  anthropic:
    {automatic: false, lifetime_seconds: 300, write_factor: 1.25, long_lifetime_seconds: 3600, long_write_factor: 2}
  # For a provider whose rules we do not know. The lifetime and the minimum are assumed.
  automatic: {lifetime_seconds: 300, min_tokens: 1024}
  # GPT-5.4 and earlier. OpenAI guarantees no hit. The shares were fitted to 2,552 requests of Codex.
  openai: &openai
    {lifetime_seconds: 1800, min_tokens: 1024, block_tokens: 128, read_shares: [[300, 0.982], [1800, 0.39], [3600, 0.08]]}
  # GPT-5.5 is documented to keep a prompt for about 30 minutes. Its share after 5 to 30 is from 7 of those requests.
  openai-30-minutes: {<<: *openai, read_shares: [[300, 0.982], [1800, 0.82], [3600, 0.08]]}
  # GPT-5.6 and later, as documented. The 12-hour lifetime is left out, since sources disagree on its price.
  openai-paid-writes: {lifetime_seconds: 1800, min_tokens: 1024, write_factor: 1.25}
  # Implicit caching. Google guarantees no hit and gives no lifetime, so this one is assumed.
  google: {lifetime_seconds: 300, min_tokens: 4096}

models:
  # Before 4.5
  claude-3-haiku-20240307: &first
    {input: 0.25, output: 1.25, read: 0.03, write_5m: 0.30, context: 200k, max_output: 4096, min_cache: 2048,
     retired: 2026-04-20, rejects: [adaptive, effort]}
  claude-3-opus-20240229: &third
    {<<: *first, input: 15, output: 75, read: 1.50, write_5m: null, min_cache: 1024, retired: 2026-01-05}
  claude-3-5-haiku-20241022:
    {<<: *third, input: 0.80, output: 4, read: 0.08, max_output: 8192, min_cache: 2048, retired: 2026-02-19}
  claude-3-5-sonnet-20240620: &sonnet-3-5
    {<<: *third, input: 3, output: 15, read: 0.30, max_output: 8192, retired: 2025-10-28}
  claude-3-5-sonnet-20241022: *sonnet-3-5
  claude-3-7-sonnet-20250219: {<<: *sonnet-3-5, max_output: 64k, retired: 2026-02-19}
  claude-sonnet-4-20250514: &sonnet-4
    {<<: *sonnet-3-5, max_output: 64k, retired: 2026-06-15,
     long_prompt: {above: 200k, input_factor: 2, output_factor: 1.5}, earlier: [{until: 2026-04-30, context: 1M}]}
  claude-opus-4-20250514: {<<: *third, max_output: 32k, retired: 2026-06-15}
  claude-opus-4-1-20250805: {<<: *third, max_output: 32k, retired: 2026-08-05}

  # 4.5
  claude-sonnet-4-5-20250929: {<<: *sonnet-4, retired: 2026-11-30, geo_premiums: [regional]}
  claude-haiku-4-5-20251001: &haiku-4-5
    {input: 1, output: 5, read: 0.10, context: 200k, max_output: 64k, min_cache: 4096, released: 2025-10-15,
     geo_premiums: [regional], rejects: [adaptive, effort]}
  claude-opus-4-5-20251101:
    {<<: *haiku-4-5, input: 5, output: 25, read: 0.50, released: 2025-11-24, retired: 2027-01-22,
     rejects: [adaptive, xhigh, max], default_effort: high, keeps_thinking: true}

  # 4.6. Fast mode has ended on Opus 4.6, 4.7 and 4.8; its factor stays for the requests that used it.
  claude-opus-4-6: &opus-4-6
    {input: 5, output: 25, read: 0.50, context: 1M, max_output: 128k, min_cache: 4096, released: 2026-02-05,
     geo_premiums: [regional, us], default_context: 200k, fast: 6, rejects: [xhigh], default_effort: high, keeps_thinking: true,
     earlier: [{until: 2026-03-13, long_prompt: {above: 200k, input_factor: 2, output_factor: 1.5}}]}
  claude-sonnet-4-6:
    {<<: *opus-4-6, input: 3, output: 15, read: 0.30, min_cache: 1024, released: 2026-02-17, fast: null}

  # From 4.7 on, the same text counts about 30% more tokens.
  claude-opus-4-7: &opus-4-7
    {<<: *opus-4-6, min_cache: 2048, released: 2026-04-16, tokenizer: 1.3, rejects: [enabled], earlier: []}
  claude-opus-4-8: &opus-4-8 {<<: *opus-4-7, min_cache: 1024, released: 2026-05-28, fast: 2}
  claude-fable-5: &fable-5
    {<<: *opus-4-8, input: 10, output: 50, read: 1.00, min_cache: 512, released: 2026-06-09, fast: null,
     default_context: null, thinks: true, rejects: [enabled, disabled], needs_retention: true}
  claude-mythos-5: *fable-5
  claude-sonnet-5:
    {<<: *opus-4-8, input: 2, output: 10, read: 0.20, released: 2026-06-30, fast: null, thinks: true,
     default_context: null}
  claude-opus-5: {<<: *opus-4-8, min_cache: 512, released: 2026-07-24, thinks: true, default_context: null}
  claude-fable-5-1: &fable-5-1
    {<<: *fable-5, read: 0.25, released: 2026-09-01, rejects: [enabled, disabled, forced_tools],
     binds_thinking: true}
  claude-mythos-5-1: *fable-5-1
  claude-opus-5-5: &opus-5-5
    {<<: *fable-5-1, input: 4, output: 20, read: 0.20, released: 2026-09-22, fast: 2, default_effort: medium,
     needs_retention: false}
  claude-sonnet-5-5:
    {<<: *fable-5-1, input: 2, output: 10, read: 0.10, released: 2026-09-28, needs_retention: false,
     rejects: [enabled, disabled, forced_tools], earlier: [{until: 2026-10-07, read: 0.20}]}
  claude-haiku-5-5:
    {<<: *fable-5-1, input: 0.10, output: 0.50, read: 0.01, released: 2026-10-07, rejects: [enabled],
     needs_retention: false, default_effort: medium, long_prompt: {above: 100k, input_factor: 5, output_factor: 5}}
  claude-fable-5-2: &fable-5-2 {<<: *fable-5-1, input: 8, output: 40, read: 0.20, released: 2026-11-09, fast: 2}
  claude-mythos-5-2: {<<: *fable-5-2, fast: null}
  claude-opus-5-6: &opus-5-6
    {<<: *opus-5-5, released: 2026-12-21, rejects: [enabled, disabled, between_tools, forced_tools],
     needs_retention: true}
  claude-sonnet-5-6: {<<: *opus-5-6, input: 2, output: 10, read: 0.10, fast: null, needs_retention: false}
