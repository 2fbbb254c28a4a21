package rdma

var HasMAC = Device.hasMAC
