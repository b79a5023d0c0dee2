"""Random questions about every k. The interpreter and the runs are those of `campaign.bounds`."""
