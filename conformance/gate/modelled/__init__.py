"""The gate's section for a modelled operation: the same cases on both builds."""
