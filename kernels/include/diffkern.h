// The device header: a checked accessor for kernels under test.
#pragma once
