# Regenerates the published tables, and fails if one has moved beyond its tolerances.
#
# To share a cache, set the repository's variable PIPELINE_CACHE (s3://bucket/folder), AWS_REGION, and for a store
# other than Amazon's AWS_ENDPOINT_URL, and the three secrets below. Without them the study runs from nothing.
name: Results

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      profile:
        description: The profile to check
        type: choice
        options: [quick, standard]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            target
          key: build-${{ runner.os }}-${{ hashFiles('Cargo.lock') }}
      - name: Build
        run: |
          rustup toolchain install 1.95 --profile minimal
          rustup default 1.95
          source scripts/setup
          build
      - name: Check the tables
        env:
          PIPELINE_PROFILE: ${{ inputs.profile || 'quick' }}
          # Pull requests read the cache and never write it. Those from forks get no secrets, and no cache.
          PIPELINE_CACHE: ${{ secrets.AWS_ACCESS_KEY_ID != '' && vars.PIPELINE_CACHE || 'none' }}
          PIPELINE_CACHE_READ_ONLY: ${{ github.event_name == 'pull_request' }}
          PIPELINE_SIGNING_KEY: ${{ github.event_name != 'pull_request' && secrets.PIPELINE_SIGNING_KEY || '' }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          AWS_REGION: ${{ vars.AWS_REGION || 'us-east-1' }}
          ENDPOINT: ${{ vars.AWS_ENDPOINT_URL }}
        run: |
          [ -z "$ENDPOINT" ] || export AWS_ENDPOINT_URL="$ENDPOINT"
          target/release/pipeline publish --check
