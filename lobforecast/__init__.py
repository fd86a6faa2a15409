"""AutoML for prices, liquidity and limit order books."""
