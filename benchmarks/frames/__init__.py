"""Benchmarks of frame reuse and speed: python -m benchmarks.frames --help"""
