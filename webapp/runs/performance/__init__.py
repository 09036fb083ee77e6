"""What a run or an archived task shows of its speed: the bottleneck, the roofline and the pipeline timeline."""
