/* OpenACC on two queues, one of which waits for the other. */
#include <openacc.h>
#include <stdio.h>

int main(void) {
  int a[64], b[64];
#pragma acc data create(a) copyout(b)
  {
#pragma acc parallel loop num_gangs(2) async(1)
    for (int i = 0; i < 64; i++) a[i] = i;
#pragma acc parallel loop num_gangs(2) wait(1) async(2)
    for (int i = 0; i < 64; i++) b[i] = 2 * a[63 - i];
#pragma acc wait
  }
  printf("%d %d %s\n", b[0], b[63], acc_get_property_string(0, acc_device_nvidia, acc_property_name));
}
