"""Runs the Ascend C that TileLang emits on a CPU, checks it and estimates its time on the chip."""
