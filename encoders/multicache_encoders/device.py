"""Where torch models run."""


def best_device() -> str:
    """CUDA or Apple's MPS when present, else the CPU."""
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"
