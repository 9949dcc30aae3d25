"""The names of the display rasters, apart so that the gateway needs no detection code."""

DISPLAY = "display.tif"
DISPLAY_HEAT = "display-heat.tif"
DISPLAY_UNANALYSED = "display-unanalysed.tif"
