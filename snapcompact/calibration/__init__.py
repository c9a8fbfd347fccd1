"""Tests whether a model can read a style: planted values, a blind reader and a score.

filler + plants -> trials -> reader (an API) or folders (files) -> scoring -> results
"""
