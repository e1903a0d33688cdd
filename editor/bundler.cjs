// Hashed ids and shortened names would depend on the folder, and no build could check the bundle.
const { SwcJsMinimizerRspackPlugin } = require("@rspack/core");

const minimizer = new SwcJsMinimizerRspackPlugin({ minimizerOptions: { mangle: false } });
module.exports = { optimization: { minimizer: [minimizer], moduleIds: "natural" } };
