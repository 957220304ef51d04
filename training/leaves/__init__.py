"""The network that tells a small thing from leaves and ripples."""
