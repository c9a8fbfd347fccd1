"""Bundled fonts, rasterised by FreeType."""

from snapcompact.fonts.glyphs import INK_LEVELS, Face, Glyph, has_glyph, rasterise

__all__ = ["INK_LEVELS", "Face", "Glyph", "has_glyph", "rasterise"]
