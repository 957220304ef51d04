"""The network that tells changed writing from other sharp changes."""
